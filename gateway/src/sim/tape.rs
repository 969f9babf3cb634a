//! The row at hand, as every simulated device's sensors.

use std::collections::BTreeMap;

use fogline_core::{Key, Reading, SensorId, Sensors};

use crate::deployment::TaskPlan;

pub(super) struct Tape {
    /// A place in the readings that has each feature.
    places: BTreeMap<String, usize>,
    width: usize,
    /// In the order of the task's [`columns`](TaskPlan::columns).
    pub readings: Vec<Reading>,
}

impl Tape {
    pub fn new(plan: &TaskPlan) -> Self {
        let features = plan.columns().features;
        Self {
            width: features.len(),
            places: features.into_iter().map(|feature| feature.name).zip(0..).collect(),
            readings: Vec::new(),
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }
}

impl Sensors for Tape {
    fn find(&mut self, feature: &str) -> Option<SensorId> {
        self.places.get(feature).and_then(|&place| place.try_into().ok()).map(SensorId)
    }

    fn read(&mut self, sensor: SensorId, _: Key) -> Reading {
        self.readings.get(usize::from(sensor.0)).copied().unwrap_or_default()
    }
}
