use super::{assert_refused, read, read_with};

fn first_a(saved: &str) -> Option<f32> {
    read(saved).unwrap()[0][0]
}

#[test]
fn a_missing_value_is_missing_and_the_other_field_is_kept() {
    for missing in
        ["nan", "NaN", "None", "unavailable", "null", "", "1e999", "-inf", "N/A", "-", "#DIV/0!"]
    {
        assert_eq!(read(format!("a,b\n{missing},7\n")), Ok(vec![[None, Some(7.0)]]));
    }
    assert_eq!(read(b"a,b\nON,false\n"), Ok(vec![[Some(1.0), Some(0.0)]]));
}

#[test]
fn a_number_that_has_one_meaning_is_read() {
    for spelling in [
        "-1234,5",
        "-1.234,5",
        "-1,234.5",
        "−1\u{a0}234,5",
        "-1'234.5",
        "-1,2345E3",
        "－１２３４．５",
    ] {
        assert_eq!(first_a(&format!("a;b\n{spelling};1\n")), Some(-1234.5), "{spelling}");
    }
    assert_eq!(first_a("a;b\n0,125;1\n"), Some(0.125));
    for wrong in ["1,23,4", "12 34", "1.2.3", "(5)", "5-", "1,2.3"] {
        assert_refused(read(format!("a;b\n1;1\n{wrong};1\n")), &["FILE:3", "is not a number"]);
    }
}

#[test]
fn three_digits_after_a_mark_are_settled_by_the_column_and_then_by_the_file() {
    assert_eq!(first_a("a;b\n1,234;0.5\n1,5;0.5\n"), Some(1.234));
    assert_eq!(first_a("a,b\n\"1,234\",0.5\n"), Some(1234.0));
    assert_eq!(first_a("a;b\n1.234;0,5\n"), Some(1234.0));
    assert_eq!(first_a("a;b\n1.234;5\n"), Some(1.234));
    assert_eq!(first_a(&format!("a;b\n{}1,5;1\n", "1,234;1\n".repeat(30_000))), Some(1.234));
}

#[test]
fn what_no_cell_settles_needs_the_setting() {
    let saved = "a;b\n1,234;5\n";
    assert_refused(read(saved), &[r#"FILE:2: "1,234""#, "recording.decimal"]);
    assert_eq!(read_with(saved, &[("decimal", ",")]).unwrap()[0][0], Some(1.234));
    assert_eq!(read_with(saved, &[("decimal", ".")]).unwrap()[0][0], Some(1234.0));
    assert_refused(read_with("a;b\n1.5;5\n", &[("decimal", ",")]), &["recording.decimal"]);
}

#[test]
fn a_late_decimal_comma_settles_the_points_above_it() {
    let saved = format!("a;b\n{}1,5;1\n", "1.234;1\n".repeat(30_000));
    assert_eq!(first_a(&saved), Some(1234.0));
    assert_eq!(read_with(&saved, &[("decimal", ",")]).unwrap()[0][0], Some(1234.0));
}

#[test]
fn a_column_has_words_or_quantities_and_a_word_is_the_same_however_it_is_spelt() {
    let states = |cells: &str| {
        let saved = format!("a,b\n1,{}\n", cells.replace(',', "\n1,"));
        super::each_row(saved, &super::layout(&[("header_line", "1")]), ["b"], |row, [b]| {
            row.reading_or_word(b)
        })
    };
    let read = states("off,not_home,Not home,home,unavailable,1").unwrap();
    assert!(read[1].is_word() && read[1] == read[2] && read[2] != read[3]);
    assert_eq!([0, 4, 5].map(|it| read[it].get()), [Some(0.0), None, Some(1.0)]);
    // Stored readings have this.
    assert_eq!(f32::from(read[3]).to_bits(), 0x5c4e_a140);
    assert!(states("Mum's (London),heat/cool").unwrap().iter().all(|it| it.is_word()));
    assert_refused(states("21.5,oops"), &[":3:", "\"oops\"", "not a number"]);
    assert_refused(states("1,oops,21.5"), &[":3:", "\"oops\"", "not a number"]);
}

#[test]
fn a_unit_is_passed_over_if_the_whole_column_has_it() {
    for unit in [" °C", "°C", "%", " µg/m³", " m3", "\u{a0}Ohm"] {
        let saved = format!("a;b\n1.234{unit};1\n0;1\nNaN;1\n-2,5{unit};1\n");
        let values = Vec::from_iter(read(saved).unwrap().into_iter().map(|[a, _]| a));
        assert_eq!(values, [Some(1234.0), Some(0.0), None, Some(-2.5)], "{unit}");
    }
    assert_refused(read("a,b\n950 W,1\n1.2 kW,1\n"), &[r#"FILE:3: "1.2 kW""#, r#"not in "W""#]);
    assert_refused(read("a,b\n950 W,1\n12,1\n"), &["FILE:3", r#"not in "W""#]);
    assert_refused(read("a,b\n950,1\n12O,1\n"), &["FILE:3", "is not a number"]);
}
