//! The row at hand, as every simulated device's sensors.

use fogline_core::{Key, Reading, SensorId, Sensors};

use crate::fusion::FusionSettings;

pub(super) struct Tape {
    features: Vec<String>,
    pub readings: Vec<Reading>,
}

impl Tape {
    pub fn new(settings: &FusionSettings) -> Self {
        Self { features: settings.features().map(str::to_owned).collect(), readings: Vec::new() }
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

    fn read(&mut self, sensor: SensorId, _: Key) -> Reading {
        self.readings.get(usize::from(sensor.0)).copied().unwrap_or_default()
    }
}
