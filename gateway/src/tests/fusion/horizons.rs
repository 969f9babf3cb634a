//! Deciding the class some time ahead.

use fogline_core::learn::Class;
use fogline_core::{Key, Reading};
use fogline_engine::labels::Outcome;
use fogline_engine::task::Output;
use fogline_engine::testing::{FIRST_KEY, deployment};
use fogline_host::settings::Document;
use serde_json::{Value, json};

use crate::deployment_file::DeploymentFile;
use crate::replay::{Record, ReplayOptions, Report};
use crate::tests::support::{Rig, plain, play};

/// Records whose readings tell the class of three slots later, and nothing of their own.
fn omens(count: u64) -> impl Iterator<Item = Record> {
    plain(count)
        .zip(plain(count + 3).skip(3))
        .map(|(now, then)| Record { readings: then.readings, ..now })
}

fn report(keys: &str, skip: u64, records: impl Iterator<Item = Record>) -> Report {
    play(keys, ReplayOptions { skip, ..ReplayOptions::default() }, records).0.report()
}

#[test]
fn every_method_learns_what_the_readings_foretell() {
    for method in ["codes", "votes", "hdsm"] {
        let scores =
            report(&format!("method = '{method}'\nhorizon = '3m'"), 100, omens(200)).scores;
        assert_eq!((scores.scored, scores.accuracy), (97, Some(1.0)), "{method}");
    }
    assert!(report("", 100, omens(200)).scores.accuracy < Some(0.6));
}

#[test]
fn neither_the_learner_nor_a_baseline_knows_a_label_before_it_is_revealed() {
    // The class changes once, at row 10.
    let step = (0..30).map(|row| Record {
        key: Key(FIRST_KEY + row),
        readings: vec![Reading::new(1.0); 5],
        label: Some(Class((row >= 10).into())),
    });
    let (replay, scored_rows) = play("horizon = '3m'", ReplayOptions::default(), step);
    assert!(scored_rows.iter().map(|scored| scored.row).eq(0..30));
    assert_eq!(scored_rows.iter().position(|scored| scored.decision.vote.is_some()), Some(4));
    assert_eq!(
        [6, 7, 27].map(|row| scored_rows[row].label),
        [Some(Class(0)), Some(Class(1)), None]
    );
    let scores = replay.report().scores;
    // Row 0 has no guess. The last label is then wrong from row 7 to 10, and the majority to 19.
    assert_eq!(scores.last_label_accuracy, Some(22.0 / 27.0));
    assert_eq!(scores.majority_accuracy, Some(13.0 / 27.0));
}

#[test]
fn nothing_is_scored_or_learned_across_a_gap() {
    for (gap, pairs) in [(1, 96), (1_000, 94)] {
        let gapped = omens(100).zip(0..).map(|(record, row)| Record {
            key: Key(record.key.0 + if row < 50 { 0 } else { gap }),
            ..record
        });
        let report = report("horizon = '3m'", 0, gapped);
        assert_eq!((report.scores.scored, report.labels[Outcome::Learned]), (pairs, pairs));
        assert_eq!(report.labels.total(), pairs);
    }
}

#[test]
fn a_decision_says_what_it_is_about_and_a_label_names_its_own_time() {
    let folder = tempfile::tempdir().unwrap();
    let ahead = |horizon| deployment(&format!("horizon = '{horizon}'\nlabel_window = 2"));
    let mut rig = Rig::start(&ahead("3m"), folder.path(), FIRST_KEY).unwrap();
    rig.play(plain(10).map(|record| Record { label: None, ..record }));
    let first = Output::Decision { task: 0, decision: rig.decisions[0].clone() };
    let said: Value =
        serde_json::from_slice(&rig.gateway().publication_of(&first).unwrap().1).unwrap();
    assert_eq!(
        json!([said["key"], said["time"], said["about_key"], said["about_time"]]),
        json!([FIRST_KEY, "2027-01-15T08:00:00Z", FIRST_KEY + 3, "2027-01-15T08:03:00Z"])
    );
    // The window is that of the labels, so the horizon takes none of it.
    assert_eq!([8, 9].map(|row| rig.label(FIRST_KEY + row, "p")), [Outcome::Learned; 2]);

    rig.reload(&ahead("2m"));
    let outcomes =
        [(8, "p"), (9, "q"), (7, "q")].map(|(row, class)| rig.label(FIRST_KEY + row, class));
    assert_eq!(outcomes, [Outcome::Duplicate, Outcome::Conflict, Outcome::Learned]);
}

#[test]
fn a_horizon_is_a_whole_number_of_periods() {
    let text = "name = 'test'
        [tasks.jam]
        kind = 'fusion'
        classes = [0, 1]
        period = '60s'
        horizon = '90s'
        sites.a.features = ['a']";
    let error =
        DeploymentFile::from_document(&Document::parse("test.toml", text).unwrap()).unwrap_err();
    assert!(error.to_string().ends_with(r#"whole number of periods, such as "2m""#), "{error}");
}
