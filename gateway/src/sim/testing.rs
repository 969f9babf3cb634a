//! Deployments and streams for the gateway's own tests.

use std::sync::Arc;

use fogline_core::internal::Class;
use fogline_core::{Key, Reading};

use super::{Playback, Record, Replay, ReplayOptions, Verdict};
use crate::deployment::{Deployment, Document};
use crate::learn::Dice;

pub(crate) const FIRST_KEY: u64 = 30_000_000;

/// A task with three classes and four sites on three devices. `keys` go into the task.
pub(crate) fn deployment(keys: &str) -> Arc<Deployment> {
    let is_set = |key| keys.lines().any(|line| line.trim_start().starts_with(key));
    let usual = |key, value| if is_set(key) { String::new() } else { format!("{key} = {value}") };
    let (period, classes) = (usual("period", "'60s'"), usual("classes", "['p', 'q', 'r']"));
    let text = format!(
        "name = 'test'
        [tasks.shape]
        kind = 'fusion'
        {classes}
        sites.a.features = ['a']
        sites.b.features = ['b']
        sites.c = {{ features = ['c'], device = 'pi' }}
        sites.d = {{ features = ['d', 'noise'], device = 'pi' }}
        {period}
        {keys}"
    );
    parse(&text)
}

/// A whole deployment, which must be valid.
pub(crate) fn parse(text: &str) -> Arc<Deployment> {
    Arc::new(Deployment::from_document(&Document::parse("test.toml", text).unwrap()).unwrap())
}

/// Records from many small clouds, which overlap in any one feature, so that no site does well alone.
pub(crate) fn entangled(count: u64) -> impl Iterator<Item = Record> {
    let mut dice = Dice::new(7);
    let centres: Vec<[f64; 4]> = (0..60).map(|_| [(); 4].map(|()| dice.0.f64())).collect();
    (0..count).map(move |row| {
        let cloud = dice.0.u8(..60);
        let centre = centres[usize::from(cloud)].into_iter().chain([0.0]);
        let readings =
            centre.map(|centre| Reading::new((centre + 0.04 * dice.normal()) as f32)).collect();
        Record { key: Key(FIRST_KEY + row), readings, label: Some(Class(cloud % 3)) }
    })
}

/// Records of signals that wander slowly under a little noise. The class is how high `a` is.
pub(crate) fn slow(count: u64) -> impl Iterator<Item = Record> {
    let mut dice = Dice::new(7);
    (0..count).map(move |row| {
        let levels =
            [47.0, 131.0, 173.0, 211.0, 293.0].map(|slowness| libm::sin(row as f64 / slowness));
        let readings =
            levels.map(|level| Reading::new((level + 0.005 * dice.normal()) as f32)).into();
        let class = u8::from(levels[0] > -0.5) + u8::from(levels[0] > 0.5);
        Record { key: Key(FIRST_KEY + row), readings, label: Some(Class(class)) }
    })
}

/// Records in which every site tells the class.
pub(crate) fn plain(count: u64) -> impl Iterator<Item = Record> {
    let mut dice = Dice::new(7);
    (0..count).map(move |row| {
        let class = dice.0.u8(..3);
        let readings =
            (0..5).map(|_| Reading::new(f32::from(class) + 0.1 * dice.normal() as f32)).collect();
        Record { key: Key(FIRST_KEY + row), readings, label: Some(Class(class)) }
    })
}

/// Plays records to the end.
pub(crate) fn play(
    keys: &str,
    options: ReplayOptions,
    records: impl Iterator<Item = Record>,
) -> (Replay, Vec<Verdict>) {
    let mut replay = Replay::new(&deployment(keys), options);
    records.for_each(|record| replay.play(record));
    replay.finish();
    let verdicts = std::iter::from_fn(|| replay.poll_verdict()).collect();
    (replay, verdicts)
}
