//! What becomes of a label.

use fogline_engine::labels::Outcome;
use serde_json::json;

use super::*;

const TASK: &str = "time = 'time'\ndeadline = '5s'\nlabel_window = 4\nsources = { a = {}, b = {} }
    stages = [{ name = 'only', feature = 'x', service_time = '1s' }]";

fn key(second: u64) -> u64 {
    START.0 + second * 2_000_000
}

/// Plays items of source `a`, two seconds apart. The last is still in the chain.
fn play_items(replay: &mut Replay, seconds: std::ops::Range<u64>) {
    seconds.for_each(|it| {
        replay.play_row(TableRow { key: Key(key(it)), ..row(0, &[1.0], &[None; 2]) })
    });
}

#[test]
fn each_label_has_its_outcome_and_trains_once() {
    let mut replay = start(TASK, ReplayOptions::default());
    play_items(&mut replay, 0..8);
    let mut label = |key: u64, class: u8| {
        replay.label(&json!({ "key": key, "by": "a", "class": class })).records.summary()
    };
    let labels = [
        (key(5), 1),
        (key(5), 1),
        (key(5), 0),
        (key(0), 1),
        (key(5) + 1, 1),
        (key(7), 1),
        (key(9), 0),
    ];
    use Outcome::*;
    assert_eq!(
        labels.map(|(key, class)| label(key, class)),
        [Learned, Duplicate, Conflict, Learned, Unknown, Pending, Pending]
    );
    play_items(&mut replay, 8..11);
    assert_eq!(replay.labels_learned(), 4);
}

#[test]
fn an_interval_labels_its_items_so_far_and_those_to_come() {
    let mut replay = start(TASK, ReplayOptions::default());
    play_items(&mut replay, 0..3);
    let interval =
        json!({ "from": key(1) / 1_000_000, "to": key(5) / 1_000_000, "by": "a", "class": 1 });
    assert_eq!(replay.label(&interval).records[Outcome::Learned], 1);
    assert_eq!(replay.label(&interval).records.summary(), Outcome::Duplicate);
    play_items(&mut replay, 3..8);
    assert_eq!(replay.labels_learned(), 4);
}

#[test]
fn a_label_must_name_a_source_and_any_stage_rightly() {
    let mut replay = start(TASK, ReplayOptions::default());
    for (label, complaint) in [
        (json!({ "key": 1, "class": 1 }), "needs `by`"),
        (json!({ "key": 1, "class": 1, "by": "aa" }), "not one of the task's sources"),
        (json!({ "key": 1, "class": 1, "by": "a", "stage": "onli" }), "Did you mean \\\"only\\\""),
    ] {
        let receipt = serde_json::to_string(&replay.label(&label)).unwrap();
        assert!(receipt.contains("invalid") && receipt.contains(complaint), "{receipt}");
    }
}
