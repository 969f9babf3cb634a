use super::{assert_refused, each_row, read};
use crate::recording::layout::Layout;

#[test]
fn json_objects_read_like_rows_however_they_are_laid_out() {
    for saved in [
        "{\"a\":1,\"b\":2.5}\n{\"b\":null,\"a\":3}\n",
        "{\"a\":true,\"b\":\"2,5\",\"c\":\"}\\\"{\"}\r\n  \r\n{\"a\":3e0}",
        "// export\n[\n  {\n    \"A\": 1,\n    \"b\": 2.5\n  },\n  {\"A\": 3, \"b\": NaN}\n]\n",
    ] {
        assert_eq!(read(saved), Ok(vec![[Some(1.0), Some(2.5)], [Some(3.0), None]]), "{saved}");
    }
}

#[test]
fn a_nested_key_is_a_column_even_if_only_the_last_line_has_it() {
    let saved =
        format!("{}{}", "{\"a\":1}\n".repeat(500), r#"{"probe":{"xyz":[0,1.234]},"a":"1,5"}"#);
    let values =
        each_row(saved, &Layout::default(), ["probe.xyz.1"], |row, [y]| Ok(row.reading(y)?.get()));
    assert_eq!(values.unwrap()[499..], [None, Some(1.234)]);
}

#[test]
fn bad_json_is_refused_with_its_line() {
    assert_refused(
        read("{\"a\":1}\n{\"a\":1,}\n"),
        &["FILE:2: this is not valid JSON: trailing comma"],
    );
    assert_refused(read("{\"a\":1}\n\n{\"a\":1\n{\"a\":2}\n"), &["FILE:3", "not closed"]);
    assert_refused(read("{\"a\":1}\nrebooting\n"), &["FILE:2: this line is not a JSON object"]);
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(9000), "]".repeat(9000));
    assert_refused(read(deep), &["FILE:1", "recursion limit"]);
}
