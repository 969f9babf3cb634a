//! Ordinary slips, each against a twin that never made it.

use std::ops::Range;
use std::sync::Arc;

use fogline_core::{Key, Reading};
use fogline_engine::deployment::Deployment;
use fogline_engine::labels::Outcome;
use fogline_engine::task::{DecisionStatus, Notice};
use fogline_engine::testing::{FIRST_KEY, parse};
use fogline_learn::SeededRng;
use serde_json::json;
use tempfile::TempDir;

use super::support::Rig;
use crate::replay::{Replay, ReplayOptions};

const TASK: &str = "name = 'test'
    [tasks.room]
    kind = 'fusion'
    period = '60s'
    classes = ['empty', 'used']
    sites.air = { features = ['co2'], device = 'pi' }
    sites.desk = { features = ['light'], device = 'pi' }";
const TAUGHT: Range<u64> = 0..240;
const SCORED: Range<u64> = 300..700;

fn is_used(row: u64) -> bool {
    row % 60 >= 40
}

fn readings(row: u64) -> Vec<Reading> {
    let mut rng = SeededRng::new(row);
    (0..2)
        .map(|_| Reading::new(f32::from(u8::from(is_used(row))) + 0.2 * rng.normal() as f32))
        .collect()
}

fn edited(from: &str, to: &str) -> Arc<Deployment> {
    assert!(TASK.contains(from));
    parse(&TASK.replace(from, to))
}

struct Room {
    rig: Rig,
    folder: TempDir,
}

impl Room {
    /// One that has been taught for four hours. Only its use is reported, if the task assumes the rest.
    fn taught(deployment: &Arc<Deployment>) -> Self {
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let rig = Rig::start(deployment, folder.path(), FIRST_KEY).unwrap().watched();
        let mut room = Self { rig, folder };
        for rows in TAUGHT.step_by(20).map(|first| first..first + 20) {
            room.sense(rows.clone());
            let class = ["empty", "used"][usize::from(is_used(rows.start))];
            if class == "used" || deployment.tasks[0].labelling.unlabelled.is_none() {
                assert_eq!(room.label(rows, "label", class), Outcome::Learned);
            }
        }
        room
    }

    /// Returns how many were decided rightly, with every site.
    fn sense(&mut self, rows: Range<u64>) -> usize {
        let is_right = |row: &u64| {
            let decisions = self.rig.sense(FIRST_KEY + row, readings(*row));
            let decision = decisions
                .iter()
                .find(|it| it.key == Key(FIRST_KEY + row) && it.status == DecisionStatus::Ok);
            decision.and_then(|it| it.vote).is_some_and(|vote| (vote.class.0 == 1) == is_used(*row))
        };
        rows.filter(is_right).count()
    }

    fn label(&mut self, rows: Range<u64>, action: &str, class: &str) -> Outcome {
        let [from, to] = [rows.start, rows.end].map(|row| (FIRST_KEY + row) * 60);
        self.rig.publish_label(&json!({ "from": from, "to": to, "action": action, "class": class }))
    }

    /// Plays on from a row, with no further label, and demands the score of a twin within a point.
    #[track_caller]
    fn expect_score_of(mut self, twin: &Arc<Deployment>, row: u64) {
        let mut twin = Self::taught(twin);
        twin.sense(TAUGHT.end..SCORED.start);
        self.sense(row..SCORED.start);
        let [own, twins] = [&mut self, &mut twin].map(|room| room.sense(SCORED));
        assert!(twins >= 390 && own + 4 >= twins, "{own} right against {twins}");
        assert_eq!(self.rig.gateway().labels_learned(0), twin.rig.gateway().labels_learned(0));
    }
}

#[test]
fn a_wrong_label_that_is_undone_leaves_no_trace() {
    let mut room = Room::taught(&parse(TASK));
    room.sense(240..280);
    let view = |room: &mut Room| {
        let status = json!(room.rig.view(0).status());
        (room.rig.examples(), status["labels_learned"].clone(), status["accuracy"].clone())
    };
    let before = view(&mut room);
    assert_eq!(room.label(240..280, "label", "used"), Outcome::Learned);
    assert!(view(&mut room) != before && before.1 == 240, "{before:?}");
    assert_eq!(room.label(240..280, "withdraw", "used"), Outcome::Withdrawn);
    assert_eq!(view(&mut room), before);
    room.expect_score_of(&parse(TASK), 280);
}

#[test]
fn a_label_that_is_corrected_twice_or_given_again_counts_once() {
    let mut room = Room::taught(&parse(TASK));
    let steps =
        [("correct", "used"), ("correct", "empty"), ("withdraw", "empty"), ("label", "empty")];
    let outcomes = steps.map(|(action, class)| room.label(180..220, action, class));
    assert_eq!(
        outcomes,
        [Outcome::Corrected, Outcome::Corrected, Outcome::Withdrawn, Outcome::Learned]
    );
    assert_eq!(room.rig.examples(), 240);
    room.expect_score_of(&parse(TASK), 240);
}

#[test]
fn any_edit_can_be_taken_back_by_a_reload_or_a_restart() {
    for (from, to) in [
        ("'co2'", "'c02'"),
        ("sites.air", "# sites.air"),
        ("period", "method = 'hdsm'\nperiod"),
        ("period", "method = 'votes'\nperiod"),
        ("period", "horizon = '5m'\nperiod"),
        ("60s", "20s"),
        ("'used'", "'busy'"),
        ("tasks.room", "tasks.rooom"),
    ] {
        for restarts in [false, true] {
            // Only the program that runs the store brings back a task that has left.
            if from == "tasks.room" && !restarts {
                continue;
            }
            let mut room = Room::taught(&parse(TASK));
            for (deployment, row) in [(edited(from, to), 240), (parse(TASK), 250)] {
                if restarts {
                    let (Room { rig, folder }, period_us) =
                        (room, deployment.tasks[0].schedule.period_us);
                    drop(rig);
                    let key = (FIRST_KEY + row) * 60_000_000 / period_us;
                    room =
                        Room { rig: Rig::start(&deployment, folder.path(), key).unwrap(), folder };
                } else {
                    room.rig.reload(&deployment);
                }
                room.rig.idle(300_000_000);
            }
            assert_eq!(room.rig.examples(), 240, "{to}");
            room.expect_score_of(&parse(TASK), 260);
        }
    }
}

const ASSUMING: &str = "unlabelled = { class = 'empty', after = '1h' }\nperiod";

#[test]
fn a_class_is_renamed_with_its_labels() {
    let assuming = edited("period", ASSUMING);
    let mut room = Room::taught(&assuming);
    let renamed =
        TASK.replace("period", ASSUMING).replace("'used']", "'busy']\nrenamed.used = 'busy'");
    room.rig.reload(&parse(&renamed));
    room.rig.idle(1_000);
    assert_eq!(room.label(40..60, "label", "busy"), Outcome::Duplicate);
    room.expect_score_of(&assuming, 240);
}

#[test]
fn the_past_of_a_class_that_is_gone_is_not_assumed_to_be_another() {
    let mut room = Room::taught(&edited("period", ASSUMING));
    room.rig.reload(&parse(&TASK.replace("period", ASSUMING).replace("'used'", "'busy'")));
    room.sense(240..360);
    assert_eq!((room.rig.gateway().labels_learned(0), room.rig.examples()), (160, 160));
    let says_how = |notice: &Notice| notice.to_string().contains(r#"renamed = { "used" = "#);
    assert!(room.rig.notices.iter().any(says_how));
}

#[test]
fn bookings_that_come_late_or_stop_spoil_nothing() {
    for (label_delay, labelled_rows) in [(120, 6_000), (1_440, 6_000), (0, 3_000)] {
        let deployment = edited("period", ASSUMING);
        let unreported = deployment.tasks[0].labelling.unlabelled.map(|it| it.class);
        let mut replay = Replay::new(
            &deployment,
            ReplayOptions { label_delay, unreported, ..ReplayOptions::default() },
        );
        for row in 0..6_000 {
            let label =
                (row < labelled_rows).then_some(fogline_core::learn::Class(is_used(row).into()));
            replay.play_wide(Key(FIRST_KEY + row), readings(row), &[label]);
        }
        let last = std::iter::from_fn(|| replay.poll_scored()).skip(3_000);
        let wrong =
            last.filter(|it| (it.decision.vote.unwrap().class.0 == 1) != is_used(it.row)).count();
        assert!(wrong < 60, "{wrong} of 3,000 are wrong, with labels {label_delay} rows late");
    }
}

#[test]
fn the_status_says_that_labels_have_stopped_and_scores_assumed_ones_apart() {
    let mut room = Room::taught(&edited("period", ASSUMING));
    room.sense(240..300);
    let status = json!(room.rig.view(0).status());
    assert_eq!([&status["labels_learned"], &status["labels_assumed"]], [240, 160]);
    assert_eq!([&status["scored"], &status["assumed"]["scored"]], [80, 160], "{status}");
    assert_eq!(status["labels_stopped"], false);
    room.rig.idle(5 * 86_400_000_000);
    let status = json!(room.rig.view(0).status());
    assert_eq!(json!([status["labels_stopped"], status["labels_assumed"]]), json!([true, 160]));
}

#[test]
fn a_label_for_a_time_with_no_readings_says_so() {
    let mut room = Room::taught(&parse(TASK));
    let before =
        json!({ "from": (FIRST_KEY - 100) * 60, "to": (FIRST_KEY - 50) * 60, "class": "used" });
    assert_eq!(room.rig.publish_label(&before), Outcome::Unknown);
}

#[test]
fn among_250_rooms_at_one_second_a_label_half_an_hour_late_teaches() {
    let rooms = Vec::from_iter((0..250).map(|room| format!("r{room:03}")));
    let deployment = parse(&format!(
        "name = 'test'
        [tasks.use]
        kind = 'fusion'
        period = '1s'
        classes = ['empty', 'used']
        each = {rooms:?}
        sites.air = {{ features = ['{{each}}/co2'], device = 'bridge' }}"
    ));
    let mut replay = Replay::new(&deployment, ReplayOptions::default());
    let mut right = 0;
    for row in 0..1_900 {
        if row == 1_840 {
            for (rows, class) in [(0..40, "empty"), (40..60, "used")] {
                let label = json!({ "by": "r000", "from": FIRST_KEY + rows.start, "to": FIRST_KEY + rows.end, "class": class });
                assert_eq!(replay.label(&label).records[Outcome::Learned], rows.end - rows.start);
            }
        }
        replay.play_wide(
            Key(FIRST_KEY + row),
            vec![Reading::new(u8::from(is_used(row)).into()); 250],
            &[None; 250],
        );
        let own = std::iter::from_fn(|| replay.poll_scored()).filter(|it| it.decision.subject == 0);
        right += own
            .filter(|it| {
                it.decision.vote.is_some_and(|vote| (vote.class.0 == 1) == is_used(it.row))
            })
            .count();
    }
    assert_eq!(right, 60);
}
