use fogline_core::learn::Class;
use fogline_core::{Key, Reading};
use fogline_engine::testing::deployment;
use fogline_learn::Usefulness::*;
use fogline_learn::{SeededRng, Usefulness};

use super::*;

/// Site `a` alone tells class `r` from the rest. Twins `b` and `c` tell `p` from `q`. Site `d` is noise.
fn records(count: u64) -> impl Iterator<Item = Record> {
    let mut rng = SeededRng::new(3);
    (0..count).map(move |row| {
        let class = rng.0.u8(..3);
        let twin = if class == 2 { rng.0.bool() } else { class == 1 };
        let levels = [class == 2, twin, twin, false, false];
        let readings =
            levels.map(|level| Reading::new(f32::from(level) + 0.1 * rng.normal() as f32));
        Record { key: Key(FIRST_KEY + row), readings: readings.into(), label: Some(Class(class)) }
    })
}

fn verdicts(keys: &str, count: u64) -> Vec<Usefulness> {
    let mut replay = watched_replay(&deployment(keys), 0, records(count));
    let estimate = replay.player.view(0).unwrap().sample().unwrap().contributions();
    assert_eq!(estimate.obstacle.is_some(), estimate.sites.is_empty());
    estimate.sites.iter().map(|site| site.verdict).collect()
}

#[test]
fn noise_is_useless_either_twin_can_go_and_the_only_witness_is_needed() {
    for keys in ["method = 'codes'", "method = 'votes'"] {
        assert_eq!(verdicts(keys, 400), [Needed, Redundant, Redundant, Useless], "{keys}");
    }
    // A bare vote loses something, which the twin's makes up for.
    assert!(matches!(
        verdicts("method = 'hdsm'", 400)[..],
        [Needed, Needed | Redundant, Needed | Redundant, Useless]
    ));
}

#[test]
fn too_few_labels_give_no_estimate() {
    assert_eq!(verdicts("", 60), []);
}
