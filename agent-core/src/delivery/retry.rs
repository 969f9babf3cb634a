//! When to try again.

use crate::time::SECOND_US;

/// A delay that doubles with every attempt, up to a cap.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The delay after the first attempt.
    pub first_us: u64,
    /// The longest delay.
    pub cap_us: u64,
}

impl Backoff {
    /// The delay after an attempt that followed this many others.
    pub fn delay_us(self, earlier_attempts: u8) -> u64 {
        self.first_us.saturating_mul(1 << earlier_attempts.min(32)).min(self.cap_us)
    }
}

/// How long to wait for an acknowledgement, from the round trips seen so far.
#[derive(Clone, Copy, Debug)]
pub(super) struct RetryTimer {
    round_trip_us: u64,
    /// Timeouts since the last clean round trip. They keep the delay long on a link that has slowed.
    doublings: u8,
}

impl RetryTimer {
    pub const NEW: Self = Self { round_trip_us: 0, doublings: 0 };

    pub fn timeout_us(self) -> u64 {
        let first_us = (3 * self.round_trip_us).max(SECOND_US / 10);
        Backoff { first_us, cap_us: 30 * SECOND_US }.delay_us(self.doublings)
    }

    /// Only for a message that was sent once: otherwise it is unknown which copy was answered.
    pub fn handle_round_trip(&mut self, round_trip_us: u64) {
        self.round_trip_us = (3 * self.round_trip_us + round_trip_us.min(30 * SECOND_US)) / 4;
        self.doublings = 0;
    }

    pub fn handle_timeout(&mut self) {
        self.doublings = self.doublings.saturating_add(1);
    }
}
