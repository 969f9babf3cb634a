//! Replays, and the published results to hold them against.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::{Scratch, gateway, real_data, streams};

/// Runs `replay --json`, which must succeed. The flags are split at spaces. Unless they say
/// otherwise, labels come at once, as in the published experiments.
#[track_caller]
pub fn replay(deployment: &Path, recording: &Path, flags: &str) -> Value {
    let output = gateway()
        .arg("replay")
        .args([deployment, recording])
        .args(flags.split_whitespace())
        .args((!flags.contains("--label-delay")).then_some("--label-delay=0"))
        .arg("--json")
        .output()
        .expect("a gateway");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).expect("JSON")
}

/// Accuracy in percent, and fragments per 100 records, at one trouble factor (Bhalla and others, tables 4 and 5).
#[derive(Clone, Copy, Debug)]
pub struct Published {
    /// The trouble factor.
    pub factor: f64,
    /// Without the gate.
    pub hdsm: (f64, f64),
    /// With it.
    pub podsm: (f64, f64),
}

/// A data set of the published tables, with one site for each feature.
pub struct Stream {
    /// Its name there.
    pub name: &'static str,
    /// Its row there.
    pub published: [Published; 3],
    /// Its rows.
    pub recording: PathBuf,
    /// Its deployment, whose name and task are `test`.
    pub deployment: PathBuf,
    batch: u32,
    _folder: Scratch,
}

impl Stream {
    /// UCI Occupancy Detection, shuffled as published. It needs `FOGLINE_DATA`.
    pub fn occupancy() -> Self {
        let features = ["Temperature", "Humidity", "CO2"].map(str::to_owned);
        let published = [
            [88.67, 99.31, 82.34, 57.70],
            [88.78, 149.68, 88.33, 108.12],
            [92.69, 307.20, 91.19, 220.78],
        ];
        Self::new(
            "OCC",
            Scratch::default(),
            real_data("occupancy.csv.gz"),
            &features,
            2,
            10_000,
            published,
        )
    }

    /// SEA with gradual drift.
    pub fn sea(seed: u64) -> Self {
        let published = [
            [75.95, 51.34, 75.60, 32.21],
            [75.76, 16.38, 75.76, 16.38],
            [75.93, 6.74, 75.93, 6.74],
        ];
        Self::generated("SEA-G", streams::sea(seed), 3, 2, 50_000, published)
    }

    /// Radial basis functions with moderate drift.
    pub fn rbf(seed: u64) -> Self {
        let published = [
            [43.11, 476.33, 41.86, 327.35],
            [45.72, 688.02, 47.23, 684.55],
            [52.76, 1026.22, 52.69, 1023.76],
        ];
        Self::generated("RBF-M", streams::rbf(seed), 10, 5, 10_000, published)
    }

    fn generated(
        name: &'static str,
        csv: String,
        features: usize,
        classes: u8,
        batch: u32,
        published: [[f64; 4]; 3],
    ) -> Self {
        let folder = Scratch::default();
        let recording = folder.write("stream.csv", csv);
        let features: Vec<_> = (0..features).map(|feature| format!("x{feature}")).collect();
        Self::new(name, folder, recording, &features, classes, batch, published)
    }

    fn new(
        name: &'static str,
        folder: Scratch,
        recording: PathBuf,
        features: &[String],
        classes: u8,
        batch: u32,
        published: [[f64; 4]; 3],
    ) -> Self {
        let sites: String = features
            .iter()
            .map(|feature| format!("sites.{}.features = [{feature:?}]\n", feature.to_lowercase()))
            .collect();
        let classes = Vec::from_iter(0..classes);
        let task = format!(
            "name = 'test'\n[tasks.test]\nkind = 'fusion'\nclasses = {classes:?}\nperiod = '60s'\nlabel = 'class'\n{sites}"
        );
        let published = std::array::from_fn(|place| {
            let [accuracy, fragments, gated_accuracy, gated_fragments] = published[place];
            Published {
                factor: [1.0, 1.5, 2.0][place],
                hdsm: (accuracy, fragments),
                podsm: (gated_accuracy, gated_fragments),
            }
        });
        Self {
            name,
            published,
            recording,
            deployment: folder.write("stream.toml", task),
            batch,
            _folder: folder,
        }
    }

    /// Accuracy in percent and fragments per 100 records, scored as published: after the first batch.
    pub fn measure(&self, factor: f64, flags: &str) -> (f64, f64) {
        let flags =
            format!("--skip {0} --set batch={0} --set trouble_factor={factor} {flags}", self.batch);
        let report = replay(&self.deployment, &self.recording, &flags);
        let number = |key: &str| report[key].as_f64().expect("a number");
        (100.0 * number("accuracy"), number("fragments_per_100"))
    }
}
