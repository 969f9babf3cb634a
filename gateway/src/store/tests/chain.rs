//! A chain's stored form: its sample, and what a changed task keeps.

use fogline_engine::kinds::chain::{ItemDetails, ItemOutcome};
use fogline_engine::labels::Outcome;
use fogline_engine::task::Notice;
use fogline_engine::testing::parse;
use serde_json::json;

use super::samples::{copy_files, new_sample, trim, versions};
use super::*;

const TAUGHT_ITEMS: u64 = 120;

fn start(last_feature: &str, sources: &str, folder: &Path, second: u64) -> Rig {
    let text = format!(
        "name = 'test'
        [tasks.watch]
        kind = 'chain'
        deadline = '1s'
        heartbeat = '2s'
        sources = {{ {sources} }}
        stages = [{{ name = 'one', feature = 'x' }}, {{ name = 'two', feature = '{last_feature}', workers = ['w'] }}]"
    );
    Rig::start(&parse(&text), folder, 1_800_000_000 + second).unwrap()
}

/// Every fourth item is wanted, and scores 30 where the others score 10.
fn capture(rig: &mut Rig, source: usize, place: u64) -> (u64, bool) {
    let is_wanted = place.is_multiple_of(4);
    (rig.capture(source, &[if is_wanted { 30.0 } else { 10.0 }; 2]).0, is_wanted)
}

/// The last ten items and labels come after the last snapshot. Returns the last label.
fn write(folder: &Path) -> serde_json::Value {
    let (mut rig, mut label) = (start("y", "m = {}", folder, 0), json!(null));
    for place in 0..TAUGHT_ITEMS {
        (place + 10 == TAUGHT_ITEMS).then(|| rig.checkpoint());
        let (key, class) = capture(&mut rig, 0, place);
        label = json!({ "key": key, "by": "m", "class": class });
        assert_eq!(rig.publish_label(&label), Outcome::Learned);
    }
    label
}

fn passes(rig: &mut Rig, source: usize) -> [bool; 4] {
    [0, 1, 2, 3].map(|place| {
        capture(rig, source, place);
        rig.decisions.last().unwrap().detail_as::<ItemDetails>().unwrap().outcome
            == ItemOutcome::Passed
    })
}

#[test]
fn every_chain_sample_opens_whole_and_filters_without_another_label() {
    if let Some(folder) = new_sample("chain") {
        write(&folder);
        trim(&folder, false);
    }
    for sample in versions("chain") {
        let folder = folder();
        copy_files(&sample, folder.path());
        let mut rig = start("y", "m = {}", folder.path(), 1_000);
        assert_eq!(rig.gateway().labels_learned(0), TAUGHT_ITEMS);
        assert_eq!(passes(&mut rig, 0), [true, false, false, false]);
    }
}

#[test]
fn a_new_source_borrows_what_was_learned_and_another_stage_starts_afresh() {
    let folder = folder();
    let last_label = write(folder.path());
    let mut rig = start("y", "a = {}, m = {}", folder.path(), 1_000);
    assert_eq!([0, 1].map(|source| passes(&mut rig, source)), [[true, false, false, false]; 2]);
    drop(rig);
    let mut rig = start("z", "a = {}, m = {}", folder.path(), 2_000);
    assert_eq!(passes(&mut rig, 1), [true; 4]);
    assert_eq!(rig.publish_label(&last_label), Outcome::Duplicate);
    let is_reset = |it: &Notice| it.to_string().contains("learned afresh for \"a\", \"m\"");
    assert!(rig.notices.iter().any(is_reset), "{:?}", rig.notices);
}

#[test]
fn each_item_is_a_row_that_sql_can_read() {
    let folder = folder();
    write(folder.path());
    let rows = "SELECT count(*) FROM decisions WHERE site = 'm' AND unix_us = key
        AND (outcome, class) IN (VALUES ('passed', '1'), ('rejected', '0'))";
    assert_eq!(number(&folder, rows), TAUGHT_ITEMS as i64);
}
