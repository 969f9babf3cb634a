//! Limits on how fast anybody can make the gateway work.

use fogline_core::Instant;
use fogline_core::time::SECOND_US;

/// A token bucket. Work is paid for afterwards, so its cost need not be known before.
#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    per_second: f64,
    burst: f64,
    left: f64,
    counted_at: Instant,
}

impl RateLimit {
    /// For each device, or for all strangers together.
    pub const HELLOS: Self = Self::new(10.0, 30.0);

    /// For all who ask together.
    pub const ROLL_CALLS: Self = Self::new(1.0, 5.0);

    /// For all devices together. When many seem to be out of time, it is the broker or the gateway
    /// that is behind, and having them all send their spools again would only make that worse.
    pub const CLOCK_RESYNCS: Self = Self::new(2.0, 10.0);

    /// In bytes, for each device: of a chain's payloads, and of the models that it fetches.
    pub const BULK: Self = Self::new((256 << 20) as f64, (64 << 20) as f64);

    const fn new(per_second: f64, burst: f64) -> Self {
        Self { per_second, burst, left: burst, counted_at: Instant::from_micros(0) }
    }

    /// In bytes, for each member of a task: far more than its role needs, and a whole spool at once.
    pub fn of_reports(period_us: u64) -> Self {
        Self::new(
            f64::from(1 << 18) + f64::from(1 << 16) * slots_per_second(period_us),
            f64::from(1 << 22),
        )
    }

    /// In records, for each task.
    pub fn of_labels(period_us: u64, labels_a_slot: f64) -> Self {
        Self::new(2_000.0 + 4.0 * labels_a_slot * slots_per_second(period_us), 30_000.0)
    }

    pub fn is_spent(&mut self, now: Instant) -> bool {
        let earned = self.per_second * now.since(self.counted_at) as f64 / SECOND_US as f64;
        (self.left, self.counted_at) =
            ((self.left + earned).min(self.burst), now.max(self.counted_at));
        self.left < 1.0
    }

    /// When there is something to spend again.
    pub fn renewed_at(&self) -> Instant {
        let owed_us = (1.0 - self.left).max(0.0) / self.per_second * SECOND_US as f64;
        self.counted_at.after(if owed_us > 0.0 { owed_us as u64 + 1 } else { 0 })
    }

    pub fn pay(&mut self, cost: u64) {
        self.left -= cost as f64;
    }

    /// Pays for one piece of work, if it is allowed.
    pub fn admit(&mut self, now: Instant) -> bool {
        let is_allowed = !self.is_spent(now);
        self.pay(is_allowed.into());
        is_allowed
    }
}

fn slots_per_second(period_us: u64) -> f64 {
    SECOND_US as f64 / period_us as f64
}
