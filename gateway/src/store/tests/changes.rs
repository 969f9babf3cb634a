//! A changed deployment, at a restart or a reload.

use fogline_core::Reading;
use fogline_engine::labels::Outcome;
use fogline_engine::task::{DecisionStatus, Notice};

use super::*;

fn resets(rig: &Rig) -> Option<String> {
    rig.notices.iter().find_map(|notice| match notice {
        Notice::Redefined { resets } => Some(resets.join("; ")),
        _ => None,
    })
}

/// A folder in which 60 records were labelled, and then one not.
fn taught(keys: &str) -> TempDir {
    let folder = folder();
    let mut rig = start(keys, &folder, 0);
    rig.play(rows(0..60).chain(unlabelled(60..61)));
    rig.checkpoint();
    folder
}

#[test]
fn what_does_not_shape_the_model_keeps_all_of_it() {
    for (keys, said) in [
        ("", None),
        ("wait = '9s'", Some("")),
        ("method = 'raw'\nlabel_window = 500\nsites.a.device = 'pi'", Some("")),
    ] {
        let folder = taught("");
        (["a", "pi"].iter()).for_each(|name| {
            std::fs::remove_file(folder.path().join(format!("device-{name}.state"))).unwrap()
        });
        let mut rig = start(keys, &folder, 61);
        assert_eq!((rig.play(rows(61..71)), resets(&rig).as_deref()), (10, said), "{keys}");
    }
}

#[test]
fn new_classes_and_sites_keep_the_labels_and_the_records_that_await_theirs() {
    let folder = taught("");
    let mut rig = start("classes = ['s', 'r', 'q', 'p']\nsites.e.features = ['e']", &folder, 61);
    let widen = |mut record: Record| {
        record.readings.push(Reading::new(1.0));
        record
    };
    assert_eq!(rig.play(rows(61..71).map(widen)), 10);
    assert_eq!(resets(&rig).unwrap(), "its model is derived again from the history");
    let first = ["p", "q", "r"][rows(0..1).next().unwrap().label.unwrap().index()];
    assert_eq!(
        [rig.label(FIRST_KEY, first), rig.label(FIRST_KEY + 60, "s")],
        [Outcome::Duplicate, Outcome::Learned]
    );
    assert_eq!(rig.gateway().labels_learned(0), 71);
}

#[test]
fn a_new_period_is_learned_from_the_same_labels() {
    let folder = taught("");
    let mut rig = start("period = '61s'", &folder, 61);
    assert_eq!(rig.play(rows(61..71)), 10);
    assert!(rig.decisions.iter().all(|decision| decision.status == DecisionStatus::Ok));
}

#[test]
fn a_method_that_cannot_relearn_says_that_it_starts_afresh() {
    let folder = taught("");
    let mut rig = start("method = 'podsm'", &folder, 61);
    rig.play(rows(61..62));
    assert!(resets(&rig).unwrap().starts_with("it starts afresh"));
}

#[test]
fn a_reload_without_a_change_skips_no_slot_and_one_with_a_change_survives_a_power_cut() {
    let folder = folder();
    let mut rig = start("", &folder, 0);
    rig.play(rows(0..40));
    rig.reload(&deployment(""));
    assert_eq!((rig.play(rows(40..45)), rig.decisions.len(), resets(&rig)), (5, 45, None));

    let changed = "classes = ['p', 'q', 'r', 's']";
    rig.reload(&deployment(changed));
    assert_eq!(rig.play(rows(45..50)), 5);
    drop(rig);
    let mut rig = start(changed, &folder, 50);
    assert_eq!(
        (rig.play(rows(50..55)), rig.gateway().labels_learned(0), resets(&rig)),
        (5, 55, None)
    );
}
