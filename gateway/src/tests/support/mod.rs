//! Record streams, and a world with a state folder, for the gateway's own tests.

mod rig;

use fogline_core::learn::Class;
use fogline_core::{Key, Reading};
use fogline_engine::testing::{FIRST_KEY, deployment};
use fogline_learn::SeededRng;

pub(crate) use self::rig::Rig;
use crate::replay::{Record, Replay, ReplayOptions, ScoredDecision};

/// Records from many small clouds, which overlap in any one feature, so that no site does well alone.
pub(crate) fn entangled(count: u64) -> impl Iterator<Item = Record> {
    let mut rng = SeededRng::new(7);
    let centres: Vec<[f64; 4]> = (0..60).map(|_| [(); 4].map(|()| rng.0.f64())).collect();
    (0..count).map(move |row| {
        let cloud = rng.0.u8(..60);
        let centre = centres[usize::from(cloud)].into_iter().chain([0.0]);
        let readings =
            centre.map(|centre| Reading::new((centre + 0.04 * rng.normal()) as f32)).collect();
        Record { key: Key(FIRST_KEY + row), readings, label: Some(Class(cloud % 3)) }
    })
}

/// Records of signals that wander slowly under a little noise. The class is how high `a` is.
pub(crate) fn slow(count: u64) -> impl Iterator<Item = Record> {
    let mut rng = SeededRng::new(7);
    (0..count).map(move |row| {
        let levels =
            [47.0, 131.0, 173.0, 211.0, 293.0].map(|slowness| libm::sin(row as f64 / slowness));
        let readings =
            levels.map(|level| Reading::new((level + 0.005 * rng.normal()) as f32)).into();
        let class = u8::from(levels[0] > -0.5) + u8::from(levels[0] > 0.5);
        Record { key: Key(FIRST_KEY + row), readings, label: Some(Class(class)) }
    })
}

/// Records in which every site tells the class.
pub(crate) fn plain(count: u64) -> impl Iterator<Item = Record> {
    let mut rng = SeededRng::new(7);
    (0..count).map(move |row| {
        let class = rng.0.u8(..3);
        let readings =
            (0..5).map(|_| Reading::new(f32::from(class) + 0.1 * rng.normal() as f32)).collect();
        Record { key: Key(FIRST_KEY + row), readings, label: Some(Class(class)) }
    })
}

/// Plays records to the end.
pub(crate) fn play(
    keys: &str,
    options: ReplayOptions,
    records: impl Iterator<Item = Record>,
) -> (Replay, Vec<ScoredDecision>) {
    let mut replay = Replay::new(&deployment(keys), options);
    records.for_each(|record| replay.play(record));
    replay.finish();
    let scored_rows = std::iter::from_fn(|| replay.poll_scored()).collect();
    (replay, scored_rows)
}
