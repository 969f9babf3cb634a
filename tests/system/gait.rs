//! A chain on a real recording: five patients' ankles, and a model that can take 30% of the items.

use std::path::PathBuf;
use std::process::Command;

use fogline_tests::{Scratch, real_data, replay};

/// The deployment and the recording.
fn files(folder: &Scratch) -> (PathBuf, PathBuf) {
    let (model, recording) = (real_data("gait.onnx"), real_data("gait.csv.gz"));
    let deployment = format!(
        "name = 'gait'
        [tasks.freeze]
        kind = 'chain'
        source = 'source'
        label = 'class'
        deadline = '30s'
        sources = {{ S01.rate = 2, S02.rate = 2, S05.rate = 2, S07.rate = 2, S08.rate = 2 }}
        stages = [
            {{ name = 'moving', feature = 'energy', service_time = '1ms' }},
            {{ name = 'trembling', feature = 'freeze_index', service_time = '5ms' }},
            {{ name = 'model', model = {model:?}, inputs = {INPUTS:?}, workers = ['a', 'b'], service_time = '660ms' }},
        ]"
    );
    (folder.write("gait.toml", deployment), recording)
}

const INPUTS: [&str; 6] = ["log_sd", "log_range", "log_low", "log_high", "peak_hz", "log_peak"];

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn each_patients_own_thresholds_beat_shared_ones_by_a_fifth_and_are_on_time() {
    let folder = Scratch::default();
    let (deployment, recording) = files(&folder);
    let means = |configuration: &str| {
        let reports = [1, 2, 3, 4, 5].map(|seed| {
            let flags = format!(
                "--label-delay 100 --skip 2000 --seed {seed} --set configuration={configuration}"
            );
            replay(&deployment, &recording, &flags)
        });
        ["utility", "on_time"]
            .map(|key| reports.iter().map(|it| it[key].as_f64().unwrap() / 5.0).sum::<f64>())
    };
    let ([own, on_time], [shared, _]) = (means("per-source"), means("shared"));
    assert!(own >= 0.055 && own >= 1.2 * shared && on_time >= 0.97, "{own} {shared} {on_time}");
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn the_workers_scores_are_those_that_the_recording_has() {
    let folder = Scratch::default();
    let (deployment, recording) = files(&folder);
    let decisions = folder.path("decisions.csv");
    replay(&deployment, &recording, &format!("--decisions {}", decisions.display()));
    let column = |table: Vec<u8>, name: &str| -> Vec<Option<f64>> {
        let table = String::from_utf8(table).unwrap();
        let mut rows = table.lines().map(|line| line.split(',').collect::<Vec<_>>());
        let place = rows.next().unwrap().iter().position(|head| *head == name).unwrap();
        rows.map(|row| row[place].parse().ok()).collect()
    };
    let unpacked = Command::new("gzip").arg("-dc").arg(recording).output().unwrap().stdout;
    let ours = column(std::fs::read(decisions).unwrap(), "score_model");
    let pairs = ours.into_iter().zip(column(unpacked, "model_score"));
    let errors: Vec<f64> =
        pairs.filter_map(|(ours, theirs)| Some((ours? - theirs?).abs())).collect();
    assert!(errors.len() > 2_000 && errors.iter().all(|error| *error < 1e-5));
}
