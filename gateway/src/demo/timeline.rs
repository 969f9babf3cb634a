//! A simulated world that takes one step of a minute in each slot, for every device to read.

use std::cell::RefCell;
use std::collections::VecDeque;

use fogline_core::{Key, Reading, SensorId, Sensors};

pub(super) const DAY_MINUTES: u64 = 1_440;
const FIRST_MINUTE: u64 = 7 * 60;
/// More than any reader lags by.
const KEPT_MINUTES: usize = 8_192;

pub(super) trait WorldModel {
    /// What there is to know about one minute.
    type Minute: Copy;
    const FEATURES: &[&str];

    /// Minutes count from a Monday's midnight.
    fn step(&mut self, minute: u64) -> Self::Minute;

    fn reading(minute: &Self::Minute, feature: usize) -> f64;
}

pub(super) struct Timeline<M: WorldModel> {
    first_slot: Key,
    past: RefCell<PastMinutes<M>>,
}

struct PastMinutes<M: WorldModel> {
    model: M,
    /// How many minutes came before those that are kept.
    forgotten: u64,
    kept: VecDeque<M::Minute>,
}

impl<M: WorldModel> Timeline<M> {
    /// The first morning begins in the slot `first_slot`.
    pub fn new(first_slot: Key, model: M) -> Self {
        Self {
            first_slot,
            past: RefCell::new(PastMinutes { model, forgotten: 0, kept: VecDeque::new() }),
        }
    }

    /// `None` before the first slot, and for a minute that is no longer kept.
    pub fn minute(&self, key: Key) -> Option<M::Minute> {
        let PastMinutes { model, forgotten, kept } = &mut *self.past.borrow_mut();
        let elapsed = key.0.checked_sub(self.first_slot.0)?;
        while *forgotten + kept.len() as u64 <= elapsed {
            kept.push_back(model.step(FIRST_MINUTE + *forgotten + kept.len() as u64));
            if kept.len() > KEPT_MINUTES {
                kept.pop_front();
                *forgotten += 1;
            }
        }
        kept.get(elapsed.checked_sub(*forgotten)? as usize).copied()
    }

    /// What the world's own clock shows in a slot.
    pub fn time_at(&self, key: Key) -> String {
        let minute = FIRST_MINUTE + key.0.saturating_sub(self.first_slot.0);
        format!(
            "day {} {:02}:{:02}",
            1 + minute / DAY_MINUTES,
            minute % DAY_MINUTES / 60,
            minute % 60
        )
    }
}

impl<M: WorldModel> Sensors for &Timeline<M> {
    fn find(&mut self, feature: &str) -> Option<SensorId> {
        M::FEATURES.iter().position(|name| *name == feature).map(|place| SensorId(place as u16))
    }

    fn read(&mut self, sensor: SensorId, key: Key) -> Reading {
        self.minute(key).map_or(Reading::MISSING, |minute| {
            Reading::new(M::reading(&minute, sensor.0.into()) as f32)
        })
    }
}
