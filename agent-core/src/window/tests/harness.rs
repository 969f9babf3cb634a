//! A feature extractor on a virtual clock, with a signal for sensors.

use crate::delivery::Clock;
use crate::learn::Reading;
use crate::sensors::{SensorId, Sensors, Tick};
use crate::storage::Heap;
use crate::time::{Instant, Key, SECOND_US, Schedule};
use crate::window::extractor::FeatureExtractor;
use crate::window::feature::{Feature, Operation, Window};

pub const FIRST: u64 = 900_000_000;
pub const SCHEDULE: Schedule = Schedule {
    period_us: 2 * SECOND_US,
    wait_us: SECOND_US,
    heartbeat_slots: 4,
    sync_slots: 10,
    batch_us: 0,
};

/// Gives a value for each tick since the slot [`FIRST`], however late it is asked.
pub struct Signal<F>(pub F);

impl<F: Fn(u64) -> f32> Sensors for Signal<F> {
    fn find(&mut self, _: &str) -> Option<SensorId> {
        Some(SensorId(0))
    }

    fn read(&mut self, _: SensorId, _: Key) -> Reading {
        Reading::MISSING
    }

    fn sample(&mut self, _: SensorId, tick: Tick) -> Reading {
        Reading::new(self.0(tick.number - FIRST * u64::from(tick.per_slot)))
    }
}

pub fn window(per_slot: u32, slots: u32, operation: Operation) -> Window {
    Window { per_slot, slots, skipped: 0, operation }
}

pub struct Harness<T> {
    pub extractor: FeatureExtractor<Heap>,
    pub sensors: T,
}

impl<T: Sensors> Harness<T> {
    pub fn new(windows: &[Window], mut sensors: T) -> Self {
        let features = || windows.iter().map(|window| Feature::Window("x", *window));
        let mut extractor = FeatureExtractor::new(&mut Heap, features());
        extractor.attach(features(), &mut sensors).unwrap();
        Self { extractor, sensors }
    }

    /// Wakes for a slot, counted from [`FIRST`], so long before it starts.
    pub fn wake(&mut self, slot: u64, early_us: u64) {
        let (key, clock) = (Key(FIRST + slot), Clock::showing(0, Instant::default()));
        let unix_us = SCHEDULE.start_us(key) - early_us;
        self.extractor.sample(key, (clock, unix_us), &SCHEDULE, &mut self.sensors);
    }

    /// Wakes whenever it is asked to, and returns how often that was.
    pub fn follow(&mut self, slot: u64) -> u32 {
        let (key, mut wake_ups) = (Key(FIRST + slot), 0);
        while let Some(due_us) = self.extractor.due_us(key, &SCHEDULE) {
            self.wake(slot, SCHEDULE.start_us(key) - due_us);
            wake_ups += 1;
            assert!(wake_ups < 100_000, "it never sleeps");
        }
        wake_ups
    }

    /// Wakes at the start of a slot, and returns its features.
    pub fn values(&mut self, slot: u64) -> Vec<Option<f32>> {
        self.wake(slot, 0);
        let readings = self.extractor.read(Key(FIRST + slot), &SCHEDULE, None, &mut self.sensors);
        readings.iter().map(|reading| reading.get()).collect()
    }
}
