//! Serves the current row of a recording as every simulated device's sensors.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::{Key, Reading, SensorId, Sensors, Tick};
use fogline_engine::settings::Columns;
use fogline_engine::task::TaskPlan;

use super::world::DeviceSensors;

#[derive(Clone, Default)]
pub(crate) struct RowSensors {
    /// Each feature's index in `readings`.
    places: BTreeMap<String, usize>,
    /// The same for each device, where one name means a different sensor on each.
    own_places: Vec<BTreeMap<String, usize>>,
    /// The room of each device's sensors of ids. Those are numbered down from the highest.
    id_rooms: BTreeMap<(usize, String), u16>,
    /// By room.
    pub ids: Vec<Option<u64>>,
    device: usize,
    /// In the order of the task's [`Columns`], one line after another.
    pub readings: Vec<Reading>,
    /// More than one if the task samples faster than its period.
    lines: u32,
    is_blank: bool,
}

impl RowSensors {
    pub fn new(plan: &TaskPlan) -> Self {
        let Columns { features, id_sensors, .. } = plan.settings.recorded_columns();
        Self {
            own_places: Vec::new(),
            id_rooms: id_sensors,
            ids: Vec::new(),
            device: 0,
            places: features.into_iter().map(|feature| feature.name).zip(0..).collect(),
            readings: Vec::new(),
            lines: plan.samples_a_slot(),
            is_blank: false,
        }
    }

    /// Finds every sensor, and reads each as missing.
    pub fn blank() -> Self {
        Self { lines: 1, is_blank: true, ..Self::default() }
    }

    /// A sensor's last value in some lines.
    fn latest(&self, sensor: SensorId, lines: Range<u32>) -> Reading {
        let width = self.readings.len() / self.lines as usize;
        let value = |line| self.readings.get(line as usize * width + usize::from(sensor.0))?.get();
        lines.rev().find_map(value).map_or(Reading::MISSING, Reading::new)
    }

    /// Gives each device its own sensors. Takes each column's member and name, and returns its index in `readings`.
    pub fn lay_out(
        &mut self,
        members: usize,
        columns: impl Iterator<Item = (usize, String)>,
    ) -> Vec<usize> {
        self.own_places = vec![BTreeMap::new(); members];
        let place = |(next, (member, name)): (usize, (usize, String))| {
            *self.own_places[member].entry(name).or_insert(next)
        };
        columns.enumerate().map(place).collect()
    }
}

impl DeviceSensors for RowSensors {
    fn select_device(&mut self, device: usize) {
        self.device = device;
    }
}

impl Sensors for RowSensors {
    fn find(&mut self, feature: &str) -> Option<SensorId> {
        if self.is_blank {
            return Some(SensorId(0));
        }
        if let Some(room) = self.id_rooms.get(&(self.device, feature.to_owned())) {
            return Some(SensorId(u16::MAX - room));
        }
        let places = self.own_places.get(self.device).unwrap_or(&self.places);
        places.get(feature).and_then(|&place| place.try_into().ok()).map(SensorId)
    }

    fn read_id(&mut self, sensor: SensorId, _: Key) -> Option<u64> {
        *self.ids.get(usize::from(u16::MAX - sensor.0))?
    }

    fn read(&mut self, sensor: SensorId, _: Key) -> Reading {
        match self.lines {
            1 => self.readings.get(usize::from(sensor.0)).copied().unwrap_or_default(),
            lines => self.latest(sensor, 0..lines),
        }
    }

    fn sample(&mut self, sensor: SensorId, tick: Tick) -> Reading {
        self.latest(sensor, tick.rows(self.lines))
    }

    /// A record's samples are here only once its slot starts.
    fn batch_us(&mut self, _: SensorId) -> u64 {
        u64::MAX
    }
}
