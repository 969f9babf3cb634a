//! The default method's promises, on real recordings.

use std::ffi::OsStr;

use fogline_tests::{SETS, Scratch, Set, gateway, real_data, replay};

fn named(names: &[&str]) -> impl Iterator<Item = Set> {
    SETS.into_iter().filter(|set| names.contains(&set.name))
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn codes_keep_up_with_the_best_peer_for_no_more_than_raw_even_under_loss() {
    let mut lead = 0.0;
    for set in SETS {
        let (codes, lossy) = (set.measure(""), set.measure("--loss 0.05"));
        assert!(
            codes.accuracy >= set.best_peer - 1.0 && codes.bytes <= 100.0,
            "{codes:?} on {set:?}"
        );
        assert!(lossy.accuracy >= codes.accuracy - 1.0, "{lossy:?} against {codes:?} on {set:?}");
        lead += (codes.accuracy - set.best_peer) / SETS.len() as f64;
    }
    assert!(lead >= 2.0, "{lead}");
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn in_rooms_codes_send_a_sliver_of_raw_and_no_more_than_a_delta_that_is_as_accurate() {
    for set in named(&["occupancy-timed", "room"]) {
        let codes = set.measure("");
        assert!(codes.bytes <= 15.0, "{codes:?} on {set:?}");
        for deadband in [0.05, 0.1, 0.25] {
            let delta = set.measure(&format!("--set method=delta --set deadband={deadband}"));
            assert!(
                delta.accuracy < codes.accuracy || codes.bytes <= 1.1 * delta.bytes,
                "{codes:?} against {delta:?} on {set:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn votes_beat_podsm_on_accuracy_and_bytes() {
    for set in named(&["occupancy", "gas", "drive"]) {
        let (votes, podsm) = (set.measure("--set method=votes"), set.measure("--set method=podsm"));
        assert!(
            votes.accuracy > podsm.accuracy && votes.bytes < podsm.bytes,
            "{votes:?} against {podsm:?} on {set:?}"
        );
    }
}

/// The macro-F1 of what `init` makes of a home, with labels a day late, after its first week.
fn home_score(recording: &str, log: Option<&str>) -> f64 {
    let in_homes = |name| real_data(&format!("homes/{name}"));
    let (recording, log) = (in_homes(recording), log.map(in_homes));
    let labels = log.iter().flat_map(|log| [OsStr::new("--labels"), log.as_os_str()]);
    let init = gateway().arg("init").arg(&recording).args(labels).output().expect("init runs");
    let folder = Scratch::default();
    let flag = log.map(|log| format!("--labels {}", log.display())).unwrap_or_default();
    let flags = format!("--label-delay 1440 --skip 10080 {flag}");
    let report = replay(&folder.write("home.toml", init.stdout), &recording, &flags);
    100.0 * report["macro_f1"].as_f64().expect("a fusion report has a macro-F1")
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn a_flat_beats_boosted_trees_and_does_as_well_from_home_assistants_history() {
    for (flat, boosted_trees) in [("kasteren", 44.0), ("ordonez", 50.0)] {
        let tidy = home_score(&format!("{flat}.csv.gz"), None);
        let [history, log] =
            ["history.csv.gz", "log.csv"].map(|it| format!("as-events/{flat}-{it}"));
        let events = home_score(&history, Some(&log));
        assert!(tidy > boosted_trees && events > tidy - 5.0, "{tidy} and {events} on {flat}");
    }
}
