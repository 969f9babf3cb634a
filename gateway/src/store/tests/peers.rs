//! The samples of a peers task's formats, at the gateway and on its devices.

use fogline_core::{Key, Reading};
use fogline_engine::labels::Outcome;
use fogline_engine::task::DecisionStatus;
use fogline_engine::testing::parse;
use serde_json::json;

use super::samples::{copy_files, new_sample, trim, versions};
use super::*;

const METHODS: [&str; 2] = ["graded", "published"];
const TAUGHT_ROWS: u64 = 600;

fn start(method: &str, folder: &Path, row: u64) -> Rig {
    let text = format!(
        "name = 'test'
        [tasks.leaks]
        kind = 'peers'
        period = '1s'
        method = '{method}'
        label_window = 300
        sites.a = {{ features = ['a'], listens_to = ['b'] }}
        sites.b = {{ features = ['b'], decides = false }}
        sites.pump = {{ features = ['hum'], watch_for = 'rise', baseline = '100s' }}"
    );
    Rig::start(&parse(&text), folder, FIRST_KEY + row).unwrap()
}

fn leaks(row: u64) -> bool {
    (150..160).contains(&(row % 200))
}

fn play(rig: &mut Rig, rows: Range<u64>) {
    rig.play(rows.map(|row| {
        let levels = [4.0, if leaks(row) { 1.0 } else { 4.0 }, 2.0];
        let readings = levels.map(|level| Reading::new(level + (row % 7) as f32 / 200.0)).into();
        Record { key: Key(FIRST_KEY + row), readings, label: None }
    }));
}

fn label(rig: &mut Rig, row: u64) -> Outcome {
    rig.publish_label(&json!({ "key": FIRST_KEY + row, "by": "a", "class": u8::from(leaks(row)) }))
}

/// The last label comes after the last snapshot.
fn write(method: &str, folder: &Path) {
    let mut rig = start(method, folder, 0);
    for row in 0..TAUGHT_ROWS {
        play(&mut rig, row..row + 1);
        (row + 1 == TAUGHT_ROWS).then(|| rig.checkpoint());
        assert_eq!(label(&mut rig, row), Outcome::Learned);
    }
    drop(rig);
    trim(folder, false);
}

#[test]
fn every_peers_sample_opens_whole_and_detects_without_another_label() {
    for method in METHODS {
        new_sample(method).inspect(|folder| write(method, folder));
    }
    for (sample, method) in
        METHODS.into_iter().flat_map(|method| versions(method).map(move |sample| (sample, method)))
    {
        let folder = folder();
        copy_files(&sample, folder.path());
        let mut rig = start(method, folder.path(), TAUGHT_ROWS);
        assert_eq!(rig.gateway().labels_learned(0), TAUGHT_ROWS);
        play(&mut rig, TAUGHT_ROWS..TAUGHT_ROWS + 200);
        assert_eq!(label(&mut rig, TAUGHT_ROWS - 1), Outcome::Duplicate);
        let decisions = rig.site_decisions();
        assert!(
            decisions.len() == 2 * 200
                && decisions.iter().all(|decision| decision.status == DecisionStatus::Ok)
        );
        let alarms: Vec<_> = decisions
            .iter()
            .filter(|decision| decision.vote.unwrap().class.0 == 1)
            .map(|decision| decision.key.0 - FIRST_KEY)
            .collect();
        assert!(
            alarms.first() == Some(&750) && alarms.iter().all(|&row| leaks(row)),
            "{method}: {alarms:?}"
        );
    }
}
