//! Running inputs, in a folder of their own.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use fogline_core::{Key, Sensors};

use crate::inputs::playback::RecordingPlayer;
use crate::inputs::sensors::Inputs;

pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// All at once, as a driver's files change.
    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path("next"), text).unwrap();
        std::fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    pub fn link(&self, name: &str, target: impl AsRef<std::path::Path>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.0.path().join(target), self.path("next")).unwrap();
        std::fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    pub fn start(&self, file: &str) -> Inputs {
        let settings = super::load_in(self.0.path(), &format!("sysfs = '.'\n{file}")).unwrap();
        Inputs::start(&settings, None, RecordingPlayer::default()).unwrap()
    }
}

pub fn read(inputs: &mut Inputs, feature: &str) -> Option<f32> {
    let sensor = inputs.find(feature).unwrap();
    inputs.read(sensor, Key(0)).get()
}

#[track_caller]
pub fn wait_until(what: &str, mut is_met: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_met() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn expect(inputs: &mut Inputs, feature: &str, value: Option<f32>) {
    wait_until(&format!("{feature} to be {value:?}"), || read(inputs, feature) == value);
}

#[test]
fn a_recording_gives_what_the_device_file_lacks_and_a_misspelling_gets_the_nearest_name() {
    let folder = Folder::new();
    folder.write("a.csv", "co2,light,note\n1,2,21 or so: warm\n");
    let file = "[inputs.a]\ncommand = ['echo', '700']\nfeatures.co2 = '.'";
    let player = RecordingPlayer::load(&folder.path("a.csv")).unwrap();
    let settings = super::load_in(folder.0.path(), file).unwrap();
    let mut inputs = Inputs::start(&settings, None, player).unwrap();
    expect(&mut inputs, "co2", Some(700.0));
    assert_eq!(read(&mut inputs, "light"), Some(2.0));
    for (feature, advice) in [
        ("C02", r#"Did you mean "co2"?"#),
        ("lihgt", r#"Did you mean "light"?"#),
        ("note", "a.csv:2"),
    ] {
        assert_eq!(inputs.find(feature), None);
        let complaint = inputs.take_complaint().unwrap();
        assert!(complaint.contains(advice), "{complaint}");
    }
}
