use serde::Deserialize;

use super::*;

#[derive(Deserialize)]
struct QueueTable {
    name: Field<Name>,
    tags: Field<OneOrMore<Text>>,
    retry: Field<TableOr<LimitsTable, bool>>,
    #[serde(rename = "..limits")]
    limits: LimitsTable,
}

#[derive(Deserialize)]
struct LimitsTable {
    length: Field<Count>,
    log: Field<FilePath>,
}

fn read(text: &str, overrides: &[&str]) -> Result<QueueTable, String> {
    let read = || {
        let mut document = Document::parse("etc/a.toml", &format!("[queue]\n{text}"))?;
        overrides.iter().try_for_each(|it| document.set(&["queue"], &it.parse().unwrap()))?;
        let table: QueueTable = document.root().child("queue").parse()?;
        table.name.require(r#""jobs""#)?;
        table.tags.try_map(|tags| tags.distinct(2))?;
        table.limits.length.within(1..=9)?;
        Ok(table)
    };
    read().map_err(|error: SettingsError| error.to_string())
}

#[test]
fn each_error_has_its_line_its_key_and_the_way_out() {
    for (text, expected) in [
        ("", r#":1: "queue" needs `name`, such as name = "jobs""#),
        ("nme = 'a'", r#":2: unknown key "nme". Did you mean "name"?"#),
        ("lenght = 1", r#":2: unknown key "lenght". Did you mean "length"?"#),
        ("\nretry.name = 'a'", r#":3: unknown key "name". Choose from "length", "log"."#),
        ("retry = 1", ":2: `retry` must be true or false, not 1"),
        ("name = 'a'\nlength = 'x'", r#":3: `length` must be a whole number from 1 to 9, not "x""#),
        (
            "name = 'a'\nlength = 'me:pw@a'",
            ":3: `length` must be a whole number from 1 to 9, not a URL",
        ),
        ("name = 'a'\ntags = [1,\n'1']", r#":4: `tags` has "1" twice"#),
        ("name = 'a'\ntags = []", ":3: `tags` must be a list of 1 to 2 names, not a list of 0"),
    ] {
        assert_eq!(read(text, &[]).err(), Some(format!("etc/a.toml{expected}")));
    }
}

#[test]
fn an_override_is_its_own_origin_and_its_paths_start_at_the_working_directory() {
    let error = read("name = 'a'", &["tags=[1, 1]"]).err().unwrap();
    assert_eq!(error, r#"--set "tags=[1, 1]": `tags` has "1" twice"#);
    let table = read("name = 'a'\nlog = 'x'", &["retry.log=y"]).unwrap();
    let TableOr::Table(retry) = &**table.retry.get().unwrap() else { panic!("it is a table") };
    let paths = [&table.limits, retry].map(|it| it.log.get().unwrap().display().to_string());
    assert_eq!(paths, ["etc/x", "y"]);
}

#[test]
fn a_pasted_character_is_named_with_its_place_and_the_fix() {
    for (text, expected) in [
        (
            "name =\u{a0}'a'",
            ":2: this is not valid TOML: column 7 has a no-break space (U+00A0). Replace it with a plain space",
        ),
        (
            "name = 'a'\n\u{a0}\u{a0}length = 1",
            ":3: this is not valid TOML: column 1 has a no-break",
        ),
        ("name\u{202f}= 'a'", "column 5 has a no-break space (U+202F)"),
        ("name = 'a'\u{a0}# note", "column 11 has a no-break space"),
        ("name = 'a'\n\u{a0}\n", ":3: this is not valid TOML: column 1 has a no-break"),
        (
            "tags = [\n\u{2003}'a',\n]",
            ":3: this is not valid TOML: column 1 has a typographic space",
        ),
        ("name = “two words”", "column 8 has a curly quote (U+201C). Put plain \""),
        ("name = ‘a’", "column 8 has a curly quote (U+2018)"),
        ("name = \"a”", "column 10 has a curly quote (U+201D)"),
        ("na\u{200b}me = 'a'", "column 3 has a zero-width space (U+200B). It is invisible"),
        ("\u{feff}name = 'a'", "column 1 has a byte-order mark"),
        ("tags = ['é–', –1]", "column 15 has an en dash (U+2013). Replace it with a plain -"),
        ("length = −1", "a typographic minus"),
        ("length ＝ 1", "a full-width sign"),
    ] {
        let error = read(text, &[]).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn such_a_character_in_a_string_or_a_comment_is_not_blamed() {
    assert!(read("name = 'a' # “b”\ntags = ['c\u{a0}–']", &[]).is_ok());
    for text in ["\u{feff}a = b", "a = ['“\u{a0}”', b]", r#"a = ["\"–", b]"#, "a = b # –"] {
        let error = Document::parse("a.toml", text).unwrap_err().to_string();
        assert!(error.contains("not valid TOML") && !error.contains("U+"), "{error}");
    }
}
