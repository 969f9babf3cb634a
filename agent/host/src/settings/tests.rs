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
