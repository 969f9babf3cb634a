//! The monitor beside real engines, on the simulated network.

mod contributions;
mod devices;
mod given_labels;
mod history;
mod peers;
mod scores;

use std::ops::Range;
use std::sync::Arc;

use fogline_engine::deployment::Deployment;
use fogline_engine::testing::FIRST_KEY;
use serde::Serialize;
use serde_json::Value;
use tempfile::TempDir;

use super::support::{Rig, plain};
use crate::replay::{Record, Replay, ReplayOptions};

fn folder() -> TempDir {
    TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap()
}

fn start(deployment: &Arc<Deployment>, folder: &TempDir, row: u64) -> Rig {
    Rig::start(deployment, folder.path(), FIRST_KEY + row).unwrap().watched()
}

fn rows(rows: Range<u64>) -> impl Iterator<Item = Record> {
    plain(rows.end).skip(rows.start as usize)
}

fn watched_replay(
    deployment: &Arc<Deployment>,
    label_delay: u64,
    mut records: impl Iterator<Item = Record>,
) -> Replay {
    let mut replay = Replay::new(deployment, ReplayOptions { label_delay, ..Default::default() });
    // The first row sets the date.
    replay.play(Record { label: None, ..records.next().unwrap() });
    replay.player.enable_monitor();
    records.for_each(|record| replay.play(record));
    replay.finish();
    replay
}

/// As the API gives it.
fn json(view: impl Serialize) -> Value {
    serde_json::to_value(view).unwrap()
}

fn sum(list: &Value) -> f64 {
    list.as_array().unwrap().iter().map(|it| it.as_f64().unwrap()).sum()
}
