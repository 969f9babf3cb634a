//! The clocks that drivers hand to their machines.

use std::time::Duration;

use fogline_core::Instant;
use rustix::time::{ClockId, clock_gettime};

/// A clock that starts at 0 and never jumps.
#[derive(Clone, Copy, Debug)]
pub struct Monotonic {
    source: ClockId,
    origin: Duration,
}

impl Monotonic {
    /// One that stands still while the machine sleeps, so that waking looks like a jump of the date.
    pub fn start() -> Self {
        Self::of(ClockId::Monotonic)
    }

    /// One that runs on, so that a phone wakes in the right slot.
    pub fn counting_sleep() -> Self {
        Self::of(cfg_select! {
            any(target_os = "linux", target_os = "android") => ClockId::Boottime,
            _ => ClockId::Monotonic,
        })
    }

    fn of(source: ClockId) -> Self {
        Self { source, origin: read(source) }
    }

    pub fn now(self) -> Instant {
        Instant::from_micros(read(self.source).saturating_sub(self.origin).as_micros() as u64)
    }

    /// Sleeps until a machine's wake-up, which may be never.
    pub async fn sleep_until(self, wake_up: Option<Instant>) {
        match wake_up.map(|at| at.since(self.now())) {
            // The timer rounds up to a millisecond, which would slow a machine that is catching up.
            Some(0) => tokio::task::yield_now().await,
            Some(delay_us) => tokio::time::sleep(Duration::from_micros(delay_us)).await,
            None => std::future::pending().await,
        }
    }
}

fn read(source: ClockId) -> Duration {
    clock_gettime(source).try_into().unwrap_or_default()
}
