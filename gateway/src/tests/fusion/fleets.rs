use fogline_core::learn::{Class, Vote};
use fogline_core::{Key, Reading};
use fogline_engine::task::DecisionStatus;
use fogline_engine::testing::{FIRST_KEY, parse};
use fogline_host::settings::Document;

use crate::deployment_file::DeploymentFile;
use crate::replay::{Record, Replay, ReplayOptions, ScoredDecision};
use crate::tests::support::{entangled, plain, play};

/// The sites of [`play`]'s task, for each room. `own` goes before the devices' names.
fn text(own: &str, keys: &str) -> String {
    format!(
        "name = 'test'
        [tasks.shape]
        kind = 'fusion'
        classes = ['p', 'q', 'r']
        period = '60s'
        sites.a = {{ features = ['{{each}}/a'], device = '{own}a' }}
        sites.b = {{ features = ['{{each}}/b'], device = '{own}b' }}
        sites.c = {{ features = ['{{each}}/c'], device = '{own}pi' }}
        sites.d = {{ features = ['{{each}}/d', '{{each}}/noise'], device = '{own}pi' }}
        {keys}"
    )
}

/// Plays two rooms side by side, and returns each one's verdicts.
fn play_pair(
    own: &str,
    keys: &str,
    rows: impl Iterator<Item = (Record, Record)>,
) -> (Replay, [Vec<ScoredDecision>; 2]) {
    let deployment = parse(&text(own, &format!("each = ['west', 'east']\n{keys}")));
    let mut replay = Replay::new(&deployment, ReplayOptions::default());
    for (east, west) in rows {
        let readings = [east.readings, west.readings].concat();
        replay.play_wide(east.key, readings, &[east.label, west.label]);
    }
    replay.finish();
    let (east, west) = std::iter::from_fn(|| replay.poll_scored())
        .partition(|scored| scored.decision.by(&deployment.tasks[0]) == "east");
    (replay, [east, west])
}

fn answers(scored_rows: &[ScoredDecision]) -> Vec<(u64, Option<Vote>, DecisionStatus)> {
    scored_rows.iter().map(|it| (it.row, it.decision.vote, it.decision.status)).collect()
}

#[test]
fn a_room_with_its_own_model_decides_exactly_as_a_task_of_its_own_would() {
    for (own, keys) in [
        ("", "method = 'codes'"),
        ("{each}-", "method = 'delta'"),
        ("{each}-", "method = 'votes'"),
        ("{each}-", "method = 'podsm'"),
    ] {
        let (_, [east, west]) = play_pair(own, keys, entangled(300).zip(plain(300)));
        let alone = |records| answers(&play(keys, ReplayOptions::default(), records).1);
        assert!(answers(&east) == alone(Vec::from_iter(entangled(300)).into_iter()), "{keys}");
        assert!(answers(&west) == alone(Vec::from_iter(plain(300)).into_iter()), "{keys}");
    }
}

#[test]
fn a_room_that_is_never_labelled_is_decided_well_only_by_a_shared_model() {
    let right = |keys| {
        let west = plain(200).skip(100).map(|record| Record { label: None, ..record });
        let (_, [_, west]) = play_pair("", keys, plain(100).zip(west));
        let is_right = |(scored, record): &(&ScoredDecision, Record)| {
            scored.decision.status == DecisionStatus::Ok
                && scored.decision.vote.map(|vote| vote.class) == record.label
        };
        west.iter().zip(plain(200).skip(100)).skip(50).filter(is_right).count()
    };
    assert_eq!(["share_model = true", ""].map(right), [50, 0]);
}

#[test]
fn a_shared_model_is_not_told_one_rooms_label_before_another_has_decided() {
    // The west's silence holds its decision back until the wait is over.
    let room = |moves: bool, row: u64| Record {
        key: Key(FIRST_KEY + row),
        readings: vec![Reading::new(if moves { row as f32 } else { 0.0 }); 5],
        label: (row == 5).then_some(Class(1)),
    };
    let rows = (0..7).map(|row| (room(true, row), room(false, row)));
    let (_, [_, west]) = play_pair("", "share_model = true", rows);
    assert_eq!(west.iter().position(|scored| scored.decision.vote.is_some()), Some(6));
}

#[test]
fn a_failed_sensor_degrades_only_its_room_and_the_report_scores_each() {
    let failing = plain(100).map(|mut record| {
        record.readings[0] = Reading::MISSING;
        record
    });
    let (replay, [east, west]) = play_pair("", "", plain(100).zip(failing));
    assert_eq!(
        (east[99].decision.status, west[99].decision.status),
        (DecisionStatus::Ok, DecisionStatus::Degraded)
    );
    assert_eq!(west[99].decision.missing, ["a"]);
    let report = replay.report();
    let each: Vec<_> = report.each.iter().map(|room| (&*room.by, room.scores.scored)).collect();
    assert_eq!((report.records, report.scores.scored), (100, 200));
    assert_eq!(each, [("east", 100), ("west", 100)]);
}

#[test]
fn the_most_rooms_are_each_decided_once_a_slot() {
    let rooms: Vec<_> = (0..1_024).map(|room| format!("r{room}")).collect();
    let deployment = parse(&format!(
        "name = 'test'
        [tasks.shape]
        kind = 'fusion'
        classes = ['p', 'q']
        period = '60s'
        method = 'raw'
        each = {rooms:?}
        share_model = true
        sites.a = {{ features = ['{{each}}/a'], device = '{{each}}' }}"
    ));
    assert_eq!(deployment.tasks[0].shape.subjects.len(), 1_024);
    let mut replay = Replay::new(&deployment, ReplayOptions::default());
    for row in 0..3 {
        replay.play_wide(Key(FIRST_KEY + row), vec![Reading::new(1.0); 1_024], &[None; 1_024]);
    }
    assert_eq!(std::iter::from_fn(|| replay.poll_scored()).count(), 3 * 1_024);
}

#[test]
fn a_fleet_whose_rooms_would_collide_or_cannot_share_is_refused_with_the_way_out() {
    let read = |own, keys: &str| {
        let document = Document::parse("test.toml", &text(own, keys)).unwrap();
        DeploymentFile::from_document(&document).map(drop).map_err(|error| error.to_string())
    };
    let weather = "each = ['x', 'y']\nsites.sky.features = ['rain']";
    let long = format!("each = ['{}']", "x".repeat(64));
    let many = format!("each = {:?}", Vec::from_iter((0..129).map(|room| room.to_string())));
    for (own, keys, complaint) in [
        ("", "", "has {each}, but the task has no `each`"),
        ("", "share_model = true", "`share_model` is for a fleet"),
        ("", "each = ['x', 'x']", "has \"x\" twice"),
        ("", "each = ['x/y']", "cannot go in an MQTT topic"),
        ("{each}-", &long, "cannot go in an MQTT topic"),
        ("", &many, "device \"pi\" has more than the limit of 256 sites"),
        ("", weather, "the same sensors for every room"),
        ("", "each = ['x', 'y']\ncommon = ['e']", "there is no site \"e\""),
        ("", "each = ['x', 'y']\nlabel = 'class'", "Put {each} in `label`"),
        ("", "each = ['x', 'y']\nlabel = '{each}/a'", "would be told the answer"),
        ("", "each = ['x', 'y']\nlabel = 'a'\neach_column = 'room'", "would be told the answer"),
        ("", "each = ['x', 'y']\nmethod = 'votes'", "Put {each} in `device`"),
        ("{each}-", "each = ['x']\nmethod = 'hdsm'\nshare_model = true", "cannot share a model"),
    ] {
        let error = read(own, keys).unwrap_err();
        assert!(error.starts_with("test.toml:") && error.contains(complaint), "{keys}: {error}");
    }
    assert_eq!(read("", &format!("{weather}\ncommon = ['sky']")), Ok(()));
}
