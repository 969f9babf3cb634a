//! The monotonic clock and the date, read as one.

use fogline_engine::clock::Now;
use fogline_host::time::unix_us;
use fogline_io::process::Monotonic;

/// The date is followed once it has moved this far from the monotonic clock. Less is wobble.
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
        // A pause between the readings must not pass for a step.
        let stepped = date_us.abs_diff(expected_us) > STEP_US + instant.since(before);
        self.now = Now { instant, unix_us: if stepped { date_us } else { expected_us } };
        self.now
    }
}
