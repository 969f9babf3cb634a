//! The monotonic clock and the date, read as one.

use fogline_engine::clock::Now;
use fogline_host::time::unix_us;
use fogline_io::process::Monotonic;

/// A difference of more than this between the date and the monotonic clock is a step. Less is jitter.
const STEP_US: u64 = 20_000;

pub(crate) struct Clocks {
    pub monotonic: Monotonic,
    /// The last reading.
    now: Now,
}

impl Clocks {
    pub fn start() -> Self {
        let monotonic = Monotonic::start();
        Self { monotonic, now: Now { unix_us: unix_us(), instant: monotonic.now() } }
    }

    /// What [`now`](Self::now) last gave.
    pub fn last(&self) -> Now {
        self.now
    }

    pub fn now(&mut self) -> Now {
        let Now { instant: last, unix_us: last_us } = self.now;
        let (before, date_us, instant) = (self.monotonic.now(), unix_us(), self.monotonic.now());
        let expected_us = last_us + instant.since(last);
        // Allow for the time between the readings, so that a preemption does not look like a step.
        let stepped = date_us.abs_diff(expected_us) > STEP_US + instant.since(before);
        self.now = Now { instant, unix_us: if stepped { date_us } else { expected_us } };
        self.now
    }
}
