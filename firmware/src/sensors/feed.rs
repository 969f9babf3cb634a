//! Readings that come over the cable. The board requests for each slot's as it begins, and waits a little.

use fogline_core::cable::MAX_FED;
use fogline_core::wire::Floats;
use fogline_core::{Instant, Key, Reading};

const MAX_REQUESTS: u8 = 4;
const RETRY_US: u64 = 100_000;

/// What to do about a slot that has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FeedWait {
    /// Sense it, with or without its readings.
    Over,
    /// Ask for them.
    Ask,
    /// They may still come, until then.
    Until(Instant),
}

#[derive(Default)]
pub(crate) struct FedReadings {
    /// How many features of the role are fed.
    len: u8,
    requests: u8,
    requested_at: Instant,
    /// The slot that the readings are of.
    key: Option<Key>,
    readings: [Reading; MAX_FED],
}

impl FedReadings {
    /// The place of one more fed feature.
    pub(super) fn add(&mut self) -> Option<u8> {
        let place = Some(self.len).filter(|place| usize::from(*place) < MAX_FED)?;
        self.len += 1;
        Some(place)
    }

    pub(super) fn reading(&self, place: u8, key: Key) -> Reading {
        let held = self.readings.get(usize::from(place)).filter(|_| self.key == Some(key));
        held.copied().unwrap_or_default()
    }

    /// Readings of another number are for another role, and are ignored.
    pub fn handle_readings(&mut self, key: Key, readings: Floats<'_>) {
        if readings.readings().len() == usize::from(self.len) {
            self.readings.iter_mut().zip(readings.readings()).for_each(|(held, new)| *held = new);
            self.key = Some(key);
        }
    }

    pub fn wait_for(&mut self, key: Key, now: Instant) -> FeedWait {
        let is_lacking = self.len > 0 && self.key != Some(key);
        let retry_at = self.requested_at.after(RETRY_US);
        if is_lacking && self.requests > 0 && now < retry_at {
            FeedWait::Until(retry_at)
        } else if is_lacking && self.requests < MAX_REQUESTS {
            (self.requests, self.requested_at) = (self.requests + 1, now);
            FeedWait::Ask
        } else {
            self.requests = 0;
            FeedWait::Over
        }
    }
}
