//! A fleet through power cuts and changes of its rooms.

use std::sync::Arc;

use fogline_core::Reading;
use fogline_core::learn::Vote;
use fogline_engine::deployment::Deployment;
use fogline_engine::labels::Outcome;
use fogline_engine::task::DecisionStatus;
use fogline_engine::testing::parse;
use serde_json::json;

use super::samples::{copy_files, new_sample, trim, versions};
use super::*;

fn fleet(rooms: &[&str], keys: &str) -> Arc<Deployment> {
    let classes = if keys.contains("classes") { "" } else { "classes = ['p', 'q']" };
    parse(&format!(
        "name = 'test'
        [tasks.shape]
        kind = 'fusion'
        period = '60s'
        each = {rooms:?}
        sites.air = {{ features = ['{{each}}/co2'], device = 'bridge' }}
        {classes}
        {keys}"
    ))
}

fn truth(row: u64) -> &'static str {
    ["p", "q"][row as usize % 2]
}

fn label(rig: &mut Rig, by: &str, row: u64) -> Outcome {
    rig.publish_label(&json!({ "by": by, "key": FIRST_KEY + row, "class": truth(row) }))
}

/// Plays rows that are the same in every room, and returns the rooms that were sure and right in the last.
fn play(rig: &mut Rig, plan: &Deployment, rows: Range<u64>, labelled: &[&str]) -> Vec<String> {
    let (plan, mut trained) = (&plan.tasks[0], Vec::new());
    for row in rows {
        let mut decisions = rig.sense(FIRST_KEY + row, vec![Reading::new((row % 2) as f32); 4]);
        assert_eq!(decisions.len(), plan.shape.subjects.len());
        decisions.retain(|it| {
            it.status == DecisionStatus::Ok
                && plan.shape.classes.name(it.vote.unwrap().class) == truth(row)
        });
        trained = decisions.into_iter().map(|decision| decision.by(plan).to_owned()).collect();
        labelled.iter().for_each(|room| assert_eq!(label(rig, room, row), Outcome::Learned));
    }
    trained
}

#[test]
fn after_a_power_cut_a_fleet_is_exactly_as_it_was_and_its_rows_name_their_rooms() {
    for keys in ["", "share_model = true"] {
        let (folder, plan) = (folder(), fleet(&["hall", "lab"], keys));
        let mut rig = Rig::start(&plan, folder.path(), FIRST_KEY).unwrap();
        play(&mut rig, &plan, 0..15, &["hall", "lab"]);
        rig.checkpoint();
        play(&mut rig, &plan, 15..30, &["hall", "lab"]);
        let before = rig.gateway().engine_state(0);
        drop(rig);
        let stored = crate::store::database::Database::new(database(&folder));
        assert!(stored.unwrap().recover("shape").unwrap().unwrap().0.engine_state() == before);
        assert_eq!(number(&folder, "SELECT count(*) FROM decisions WHERE site = 'lab'"), 30);
        assert_eq!(number(&folder, "SELECT count(*) FROM labels WHERE sites = 'hall'"), 30);
    }
}

#[test]
fn rooms_come_and_go_and_sharing_starts_and_stops_with_nothing_learned_lost() {
    const SHARED: &str = "share_model = true";
    const WIDER: &str = "classes = ['q', 'r', 'p']";
    let (all, both) = (&["attic", "lab", "shop"][..], format!("{SHARED}\n{WIDER}"));
    for (before, after, trained) in [
        ("", "", &["lab"][..]),
        ("", WIDER, &["lab"]),
        (SHARED, SHARED, all),
        (SHARED, &both, all),
        ("", SHARED, all),
        (SHARED, "", &["lab"]),
    ] {
        for restarts in [false, true] {
            let (folder, old) = (folder(), fleet(&["lab", "hall", "shop"], before));
            let mut rig = Rig::start(&old, folder.path(), FIRST_KEY).unwrap();
            play(&mut rig, &old, 0..24, &["hall", "lab"]);
            let new = fleet(all, after);
            if restarts {
                drop(rig);
                rig = Rig::start(&new, folder.path(), FIRST_KEY + 24).unwrap();
            } else {
                rig.reload(&new);
            }
            assert_eq!(play(&mut rig, &new, 24..26, &[]), trained, "{before} to {after}");
            assert_eq!(
                ["lab", "shop", "attic", "hall"].map(|room| label(&mut rig, room, 23)),
                [Outcome::Duplicate, Outcome::Learned, Outcome::Unknown, Outcome::Invalid]
            );
            assert_eq!(rig.gateway().labels_learned(0), 49);
            rig.reload(&old);
            assert!(
                play(&mut rig, &old, 26..28, &[]).contains(&"hall".to_owned()),
                "{before} to {after}"
            );
        }
    }
}

#[test]
fn after_a_power_cut_a_fleet_of_lines_is_exactly_as_it_was() {
    let keys = "id = '{each}/part'\nwait = '3m'\nshare_model = true
        sites.far = { features = ['{each}/heat'], device = 'oven' }";
    let (folder, plan) = (folder(), fleet(&["hall", "lab"], keys));
    let mut rig = Rig::start(&plan, folder.path(), FIRST_KEY).unwrap();
    for row in 0..30 {
        // Every third part misses the oven, and so is still open when its label comes.
        let far = if row % 3 == 2 { Reading::MISSING } else { Reading::new(1.0) };
        rig.show_ids(vec![Some(FIRST_KEY + row), Some(u64::MAX - row)]);
        rig.sense(FIRST_KEY + row, [Reading::new((row % 2) as f32), far].repeat(2));
        let expected = if row % 3 == 2 { Outcome::Pending } else { Outcome::Learned };
        assert_eq!(label(&mut rig, "hall", row), expected);
        if row == 14 {
            rig.checkpoint();
        }
    }
    let before = rig.gateway().engine_state(0);
    drop(rig);
    let stored = crate::store::database::Database::new(database(&folder));
    assert!(stored.unwrap().recover("shape").unwrap().unwrap().0.engine_state() == before);
}

#[test]
fn a_label_must_name_its_room() {
    let (folder, plan) = (folder(), fleet(&["hall", "lab"], ""));
    let mut rig = Rig::start(&plan, folder.path(), FIRST_KEY).unwrap();
    play(&mut rig, &plan, 0..1, &[]);
    assert_eq!([rig.label(FIRST_KEY, "p"), label(&mut rig, "labb", 0)], [Outcome::Invalid; 2]);
    let said: String = rig.notices.iter().map(ToString::to_string).collect();
    assert!(said.contains("it needs `by`") && said.contains("Did you mean \"lab\"?"), "{said}");
}

/// Plays rows in which every room sees a part, if it looks for them. Returns how many were decided rightly.
fn play_parts(rig: &mut Rig, rows: Range<u64>, labelled: Range<u64>) -> usize {
    let right_in = |row| {
        rig.show_ids(vec![Some(FIRST_KEY + row); 2]);
        let decisions = rig.sense(FIRST_KEY + row, vec![Reading::new((row % 2) as f32); 2]);
        if labelled.contains(&row) {
            assert_eq!(label(rig, "hall", row), Outcome::Learned);
        }
        let is_right = |vote: Vote| u64::from(vote.class.0) == row % 2;
        decisions
            .iter()
            .filter(|it| it.status == DecisionStatus::Ok && it.vote.is_some_and(is_right))
            .count()
    };
    rows.map(right_in).sum()
}

#[test]
fn every_fleet_sample_opens_whole_and_keeps_the_records_that_await_labels() {
    for (name, keys, trained_rooms) in
        [("fleet", "", 1), ("ids", "id = '{each}/part'\nshare_model = true", 2)]
    {
        let plan = fleet(&["hall", "lab"], keys);
        if let Some(folder) = new_sample(name) {
            let mut rig = Rig::start(&plan, &folder, FIRST_KEY).unwrap();
            play_parts(&mut rig, 0..30, 0..25);
            rig.checkpoint();
            play_parts(&mut rig, 30..40, 30..40);
            drop(rig);
            trim(&folder, false);
        }
        for sample in versions(name) {
            let folder = folder();
            copy_files(&sample, folder.path());
            let mut rig = Rig::start(&plan, folder.path(), FIRST_KEY + 40).unwrap();
            assert_eq!(rig.gateway().labels_learned(0), 35, "{name}");
            assert_eq!(play_parts(&mut rig, 40..50, 0..0), 10 * trained_rooms, "{name}");
            let outcomes = [24, 25].map(|row| label(&mut rig, "hall", row));
            assert_eq!(outcomes, [Outcome::Duplicate, Outcome::Learned], "{name}");
        }
    }
}
