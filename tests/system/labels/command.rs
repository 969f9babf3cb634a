//! `label` and `export`.

use super::*;
use crate::site::key_of;

fn label(site: &Site, flags: &[&str]) -> (i32, String) {
    finish(gateway().arg("label").arg(&site.deployment).args(flags))
}

#[track_caller]
fn expect(site: &Site, flags: &[&str], status: i32, text: &str) {
    let (actual, output) = label(site, flags);
    assert!(actual == status && output.contains(text), "{flags:?} gave {actual}: {output}");
}

#[test]
fn label_exits_by_its_outcome_and_export_shows_what_stands() {
    let site = site("");
    site.edit("['0', '1']", "['0', '1', '=HYPERLINK(1)']");
    let (_broker, mut running, _agent) = start(&site);
    let keys = Vec::from_iter(site.whole_decisions(3).iter().map(|it| key_of(it).to_string()));
    let [first, second, third] = [0, 1, 2].map(|place| keys[place].as_str());
    expect(&site, &["1", "--key", first], 0, "1 learned");
    expect(&site, &["1", "--key", first], 0, "1 duplicate");
    expect(&site, &["0", "--key", first], 1, "add --correct");
    expect(&site, &["=HYPERLINK(1)", "--key", first, "--correct"], 0, "1 corrected");
    expect(&site, &["1", "--key", second, "--json"], 0, r#""outcome":"learned""#);
    expect(&site, &["--withdraw", "--key", second], 0, "1 withdrawn");
    expect(&site, &["1", "--key", "5"], 1, "no such record");
    expect(&site, &["2", "--key", third], 2, "not one of the task's classes");
    expect(&site, &["1", "--from", "soon"], 2, "is not a time");
    expect(&site, &["1", "--from", "tomorrow 9:00", "--to", "10:00"], 0, "72000 pending");
    expect(&site, &["1"], 0, " UTC: 1 ");
    let log = site.folder.write("log.csv", format!("key,class\n{third},0\n{third},0\n6,1"));
    expect(&site, &["--file", log.to_str().unwrap()], 0, "1 duplicate, 1 learned, 1 unknown");

    let (_, while_running) = export(&site, &[]);
    let label_of = |key: &str| {
        let line = while_running.lines().find(|line| line.contains(key));
        line.unwrap().split(',').nth(7).unwrap()
    };
    assert_eq!([first, second, third].map(label_of), ["'=HYPERLINK(1)", "", "0"]);
    running.kill();
    expect(&site, &["1", "--timeout", "1s"], 1, " running");
    let (_, tomorrow) = export(&site, &["labels", "--from", "in 1s", "--format", "jsonl"]);
    let booking: Value = serde_json::from_str(&tomorrow).unwrap();
    assert!(booking["to"].as_str().unwrap().ends_with("T10:00:00Z") && booking["class"] == "1");
    let (_, history) = export(&site, &["history"]);
    assert!(history.contains("withdraw,,withdrawn") && history.contains("label,0,conflict"));
    assert_eq!(export(&site, &["--task", "ocupancy"]).0, 2);
    let database = site.state("gateway").join("gateway.db");
    assert_eq!(export(&site, &["--output", database.to_str().unwrap()]).0, 2);
}
