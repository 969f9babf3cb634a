//! What is deleted, and what never is.

use fogline_engine::labels::Outcome::{Expired, Learned};

use super::*;

#[test]
fn old_decisions_go_and_the_labels_stay() {
    let (folder, keys) = (folder(), "[store]\nkeep_for = '2h'");
    start(keys, &folder, 0).play(rows(0..400));
    assert!((120..=130).contains(&number(&folder, "SELECT count(*) FROM decisions")));
    assert_eq!(number(&folder, "SELECT count(*) FROM labels"), 400);
    assert_eq!(start(keys, &folder, 400).gateway().labels_learned(0), 400);
}

#[test]
fn labelled_readings_outlast_the_others() {
    let (folder, keys) = (folder(), "[store]\nkeep_for = '2h'");
    let mut rig = start(keys, &folder, 0);
    rig.play(unlabelled(0..1_500).chain(rows(1_500..1_560)).chain(unlabelled(1_560..2_400)));
    let covers = |row: u64| {
        let at_us = (FIRST_KEY + row) * 60_000_000;
        number(
            &folder,
            &format!("SELECT count(*) FROM readings WHERE from_us <= {at_us} AND {at_us} < to_us"),
        ) == 1
    };
    assert_eq!([100, 1_500, 1_559, 2_000].map(covers), [false, true, true, false]);
    assert_eq!(
        [100, 2_000, 2_390].map(|row| rig.label(FIRST_KEY + row, "p")),
        [Expired, Expired, Learned]
    );
    rig.reload(&deployment(&format!("classes = ['r', 'q', 'p']\n{keys}")));
    rig.idle(1_000);
    assert_eq!(rig.examples(), 61);
}

#[test]
fn a_short_spell_in_2099_deletes_nothing() {
    let folder = folder();
    start("", &folder, 0).play(rows(0..50));
    let later = 38_000_000;
    start("", &folder, later).play(
        rows(0..30).map(|record| Record { key: fogline_core::Key(record.key.0 + later), ..record }),
    );
    assert_eq!(number(&folder, "SELECT count(*) FROM decisions"), 80);
}

#[test]
fn past_its_size_the_oldest_decisions_go_first_and_never_what_a_snapshot_needs() {
    let folder = folder();
    let mut rig = start("", &folder, 0);
    for stretch in [0..300, 300..600] {
        rig.play(rows(stretch));
        rig.checkpoint();
    }
    rig.play(rows(600..650));
    drop(rig);
    let mut database = crate::store::database::Database::new(database(&folder)).unwrap();
    let max_bytes = database.used_bytes().unwrap() - 20_000;
    assert!(
        database.shrink_to(max_bytes, &deployment("")).unwrap()
            && database.used_bytes().unwrap() <= max_bytes
    );
    assert!(number(&folder, "SELECT min(id) FROM decisions") > 1);
    assert_eq!(
        [
            number(&folder, "SELECT max(id) FROM decisions"),
            number(&folder, "SELECT count(*) FROM labels")
        ],
        [650, 650]
    );

    assert!(!database.shrink_to(0, &deployment("")).unwrap());
    drop(database);
    assert_eq!(start("", &folder, 650).gateway().labels_learned(0), 650);
}
