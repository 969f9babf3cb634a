//! Commands in a simulated deployment with a real store, and what a sensitivity does.

use std::ops::Range;

use fogline_core::learn::{Class, Vote};
use fogline_core::{Key, Reading};
use fogline_engine::devices::Rejection;
use fogline_engine::labels::Outcome::*;
use fogline_engine::testing::{FIRST_KEY, deployment, parse, read};
use fogline_learn::SeededRng;
use serde_json::json;
use tempfile::TempDir;

use super::support::{Rig, play};
use crate::replay::{Record, ReplayOptions};

const TWO: &str = "classes = ['p', 'q']\nlabel_timeout = '5m'";

fn folder() -> TempDir {
    TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap()
}

fn start(keys: &str, folder: &TempDir, row: u64) -> Rig {
    Rig::start(&deployment(keys), folder.path(), FIRST_KEY + row).unwrap()
}

/// The class changes every ten rows, and each reading is the class's number with some noise.
fn noisy(rows: Range<u64>, noise: f64) -> impl Iterator<Item = Record> {
    let mut rng = SeededRng::new(rows.start);
    rows.map(move |row| {
        let class = (row / 10 % 2) as u8;
        let reading = |_| Reading::new(f32::from(class) + (noise * rng.normal()) as f32);
        let readings = (0..5).map(reading).collect();
        Record { key: Key(FIRST_KEY + row), readings, label: Some(Class(class)) }
    })
}

/// Records without labels that look like one class.
fn like(class: u8, rows: Range<u64>) -> impl Iterator<Item = Record> {
    let readings = vec![Reading::new(class.into()); 5];
    noisy(rows, 0.0).map(move |it| Record { readings: readings.clone(), label: None, ..it })
}

/// A rig that has learned both classes from the rows before 60.
fn taught(keys: &str, folder: &TempDir) -> Rig {
    let mut rig = start(keys, folder, 0);
    rig.play(noisy(0..60, 0.05));
    rig
}

/// The given label of each row, or a dot.
fn labels(rig: &Rig, rows: Range<u64>) -> String {
    let history = &rig.gateway().task(0).history;
    let at = |us: u64| history.given("", us..us + 1).next().map_or(".", |(_, class)| class);
    rows.map(|row| at((FIRST_KEY + row) * 60_000_000)).collect()
}

fn label(rig: &mut Rig, rows: Range<u64>, action: &str, class: &str) {
    let [from, to] = [rows.start, rows.end].map(|row| (FIRST_KEY + row) * 60);
    let label = json!({ "from": from, "to": to, "action": action, "class": class });
    assert!(rig.publish_label(&label).is_change());
}

fn selected(rig: &Rig) -> Option<u8> {
    rig.gateway().task(0).present_label(rig.now(), 0).class.map(|class| class.0)
}

#[test]
fn it_is_now_labels_until_it_is_changed_or_times_out_and_holds_over_a_power_cut() {
    let folder = folder();
    let mut rig = start(TWO, &folder, 0);
    rig.play(like(0, 0..1));
    assert_eq!(rig.command("shape/now", "p"), [Pending]);
    rig.play(like(0, 1..3));
    assert_eq!(rig.command("shape/shape/now", "q"), [Withdrawn, Pending]);
    rig.play(like(1, 3..5));
    assert_eq!(rig.command("shape/now", "q"), [Duplicate]);
    assert_eq!(labels(&rig, 0..10), ".ppqqqqq..");

    drop(rig);
    let mut rig = start(TWO, &folder, 5);
    rig.play(like(1, 5..7));
    assert_eq!(selected(&rig), Some(1));
    let change = rig.gateway().task(0).present_label(rig.now(), 0).changes_at.unwrap();
    rig.idle(change.since(rig.now().instant));
    assert_eq!(selected(&rig), None);

    rig.play(like(1, 7..9));
    assert_eq!(rig.command("shape/now", "p"), [Pending]);
    rig.play(like(0, 9..10));
    assert_eq!(rig.command("shape/now", "not labelled"), [Withdrawn]);
    assert_eq!(rig.command("shape/now", "not labelled"), [Duplicate]);
    assert_eq!((labels(&rig, 0..13).as_str(), selected(&rig)), (".ppqqqqq.p...", None));
}

#[test]
fn it_is_now_leaves_a_later_booking_as_it_is() {
    let folder = folder();
    let mut rig = start(TWO, &folder, 0);
    rig.play(like(0, 0..1));
    label(&mut rig, 4..8, "label", "q");
    for (option, expected) in
        [("p", ".pppqqqq."), ("q", ".qq.qqqq."), ("not labelled", "....qqqq.")]
    {
        rig.command_at_once("shape/now", option);
        assert_eq!(labels(&rig, 0..9), expected);
    }
}

#[test]
fn a_retained_empty_or_senseless_command_changes_nothing() {
    let folder = folder();
    let mut rig = taught(TWO, &folder);
    rig.play(like(0, 60..62));
    for (path, payload) in [("now", "q"), ("wrong", "PRESS"), ("sensitivity", "70")] {
        rig.publish(&format!("fogline/test/commands/shape/{path}"), payload, true);
        rig.publish(&format!("fogline/test/commands/shape/{path}"), "", false);
    }
    assert_eq!(rig.gateway().rejections()[&Rejection::Retained], 3);
    let long = "q".repeat(5_000);
    for (path, payload) in [
        ("shape", "q"),
        ("shape/now", "r"),
        ("shape/now", &long),
        ("shape/attic/now", "q"),
        ("shape/shape/now/q", "q"),
        ("shape/sensitivity", "101"),
    ] {
        assert_eq!(rig.command(path, payload), [Invalid], "{path}");
    }
    assert_eq!(rig.command("other/now", "q"), []);
    assert_eq!(labels(&rig, 60..66), "......");
    assert_eq!(rig.gateway().task(0).sensitivity(0), 50);
}

#[test]
fn commands_share_the_rate_limit_of_labels() {
    let folder = folder();
    let mut rig = start(TWO, &folder, 0);
    (0..30_010).for_each(|_| rig.command_at_once("shape/sensitivity", "50"));
    rig.command_at_once("shape/now", "q");
    assert_eq!((rig.gateway().rejections()[&Rejection::Flood], selected(&rig)), (11, None));
}

#[test]
fn wrong_labels_the_present_run_once_and_can_be_withdrawn() {
    let folder = folder();
    let mut rig = taught(TWO, &folder);
    rig.play(like(0, 60..63).chain(like(1, 63..67)));
    assert_eq!(rig.command("shape/wrong", "PRESS"), [Learned]);
    // The next slot is decided meanwhile, and may be right by now.
    rig.idle(2_000_000);
    assert_eq!(rig.command("shape/wrong", "PRESS"), [Duplicate]);
    assert_eq!(labels(&rig, 60..69), "...pppp..");
    label(&mut rig, 63..67, "withdraw", "p");
    assert_eq!(labels(&rig, 60..69), ".........");
}

#[test]
fn wrong_goes_back_a_quarter_of_an_hour_and_never_over_a_given_label() {
    let folder = folder();
    let mut rig = taught(TWO, &folder);
    rig.play(like(1, 60..63));
    label(&mut rig, 62..63, "label", "q");
    assert_eq!(rig.command("shape/wrong", "PRESS"), [Conflict]);
    rig.play(like(1, 63..65));
    assert_eq!(rig.command("shape/wrong", "PRESS"), [Learned]);
    assert_eq!(labels(&rig, 60..66), "..qpp.");
    rig.play(like(0, 65..90));
    assert_eq!(rig.command("shape/wrong", "PRESS"), [Learned]);
    assert_eq!(labels(&rig, 73..91), format!("..{}.", "q".repeat(15)));
}

#[test]
fn wrong_needs_a_present_decision_and_among_more_classes_the_right_one() {
    let folder = folder();
    let mut rig = taught("", &folder);
    rig.play(like(0, 60..63));
    let outcomes = ["PRESS", "p", "r"].map(|payload| rig.command("shape/wrong", payload));
    assert_eq!(outcomes, [[Invalid], [Invalid], [Learned]]);
    assert_eq!(labels(&rig, 60..64), "rrr.");
    assert_eq!(rig.command("shape/sensitivity", "70"), [Invalid]);
    drop(rig);
    assert_eq!(start("", &folder, 70).command("shape/wrong", "q"), [Unknown]);
}

#[test]
fn each_room_has_its_own_label_and_sensitivity() {
    let text = "name = 'test'
        [tasks.use]
        kind = 'fusion'
        classes = ['p', 'q']
        period = '60s'
        each = ['east', 'west']
        sites.air.features = ['{each}/co2']";
    let folder = folder();
    let mut rig = Rig::start(&parse(text), folder.path(), FIRST_KEY).unwrap();
    assert_eq!(rig.command("use/now", "q"), [Invalid]);
    assert_eq!(rig.command("use/west/now", "q"), [Pending]);
    assert_eq!(rig.command("use/east/sensitivity", "70"), []);
    let task = rig.gateway().task(0);
    let rooms = [0, 1].map(|it| (task.present_label(rig.now(), it).class, task.sensitivity(it)));
    assert_eq!(rooms, [(None, 70), (Some(Class(1)), 50)]);
}

#[test]
fn a_sensitivity_moves_decisions_and_nothing_that_is_learned() {
    for method in ["codes", "votes", "podsm"] {
        let [low, neutral, high] = [10, 50, 90].map(|sensitivity| {
            let keys = format!("{TWO}\nmethod = '{method}'\nsensitivity = {sensitivity}");
            let options = ReplayOptions { label_delay: 30, ..ReplayOptions::default() };
            let (replay, scored) = play(&keys, options, noisy(0..300, 1.2));
            let votes = scored.iter().filter_map(|it| it.decision.vote);
            let chance =
                |vote: Vote| (f32::from(1 - vote.class.0) - vote.confidence.probability()).abs();
            let on = votes.clone().filter(|vote| vote.class == Class(1)).count();
            let held_out = replay.held_out_scores();
            (on, Vec::from_iter(votes.map(chance)), held_out, replay.report().bytes)
        });
        assert!(low.0 < neutral.0 && neutral.0 < high.0, "{method}: {} {}", low.0, high.0);
        for moved in [low, high] {
            let is_same = moved.1.iter().zip(&neutral.1).all(|(a, b)| (a - b).abs() < 1e-3);
            assert!(is_same && moved.1.len() == neutral.1.len(), "{method}");
            assert_eq!((&moved.2, moved.3), (&neutral.2, neutral.3), "{method}");
        }
    }
}

#[test]
fn a_sensitivity_holds_over_restarts_and_edits_until_its_key_is_edited() {
    let (folder, keys) = (folder(), format!("{TWO}\nsensitivity = 40"));
    let sensitivity = |rig: &Rig| rig.gateway().task(0).sensitivity(0);
    let mut rig = start(&keys, &folder, 0);
    assert_eq!(sensitivity(&rig), 40);
    rig.command("shape/sensitivity", "80");
    rig.idle(2_000_000);
    drop(rig);
    let mut rig = start(&keys, &folder, 1);
    assert_eq!(sensitivity(&rig), 80);
    rig.checkpoint();
    drop(rig);
    let mut rig = start(&format!("{keys}\nmethod = 'raw'"), &folder, 2);
    assert_eq!(sensitivity(&rig), 80);
    rig.reload(&deployment(&format!("{TWO}\nsensitivity = 30")));
    assert_eq!(sensitivity(&rig), 30);
}

#[test]
fn a_key_that_the_task_has_no_use_for_is_refused() {
    for (keys, cause) in [
        ("classes = ['a', 'b', 'c']\nsensitivity = 60", "only for a task with two classes"),
        ("classes = ['a', 'b', 'c']\ndevice_class = 'door'", "only for a task with two classes"),
        ("classes = ['a', 'b']\ndevice_class = 'ocupancy'", r#"Did you mean "occupancy"?"#),
        ("classes = ['a', 'b']\nsensitivity = 101", "from 0 to 100"),
        ("classes = ['a', 'b']\nlabel_timeout = '1s'", r#"from "1m""#),
    ] {
        let task = "[tasks.t]\nkind = 'fusion'\nperiod = '1m'\nsites.a.features = ['a']";
        let error = read("test.toml", &format!("name = 'test'\n{task}\n{keys}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
