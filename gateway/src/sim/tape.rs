//! The row at hand, as every simulated device's sensors.

use fogline_core::{Key, Reading, SensorId, Sensors};

use crate::fusion::FusionSettings;

pub(super) struct Tape {
    features: Vec<String>,
    /// The slot that the readings are of. In any other, all are missing.
    pub key: Key,
    pub readings: Vec<Reading>,
}

impl Tape {
    pub fn new(settings: &FusionSettings) -> Self {
        Self {
            features: settings.features().map(str::to_owned).collect(),
            key: Key(0),
            readings: Vec::new(),
        }
    }
}

impl Sensors for Tape {
    fn find(&mut self, feature: &str) -> Option<SensorId> {
        self.features
            .iter()
            .position(|name| name == feature)
            .and_then(|place| place.try_into().ok())
            .map(SensorId)
    }

    fn read(&mut self, sensor: SensorId, key: Key) -> Reading {
        self.readings
            .get(usize::from(sensor.0))
            .copied()
            .filter(|_| key == self.key)
            .unwrap_or_default()
    }
}
