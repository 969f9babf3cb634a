//! The gateway's two clocks, and a stopwatch for reports.

use fogline_core::Instant;
use fogline_core::time::SECOND_US;

/// The longest that readings are held for a clock that seems to be behind. It may be right after all.
pub const LONGEST_HOLD_US: u64 = 3_600 * SECOND_US;

/// Both of the gateway's clocks. Timers follow the first, which never jumps, and slots the second.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub instant: Instant,
    pub unix_us: u64,
}

impl Now {
    /// It changes only when the date is set. Wraps.
    pub(super) fn offset_us(self) -> u64 {
        self.unix_us.wrapping_sub(self.instant.as_micros())
    }

    pub(super) fn instant_at(self, unix_us: u64) -> Instant {
        self.instant.after(unix_us.saturating_sub(self.unix_us))
    }
}

/// Reads nanoseconds from any origin. It is for reports, and no decision depends on it.
pub type Stopwatch = fn() -> u64;

/// Does `work`, and adds its time to `busy_ns` if there is a stopwatch.
pub fn timed<T>(stopwatch: Option<Stopwatch>, busy_ns: &mut u64, work: impl FnOnce() -> T) -> T {
    let Some(read_ns) = stopwatch else { return work() };
    let start_ns = read_ns();
    let result = work();
    *busy_ns += read_ns() - start_ns;
    result
}

pub fn seconds(micros: u64) -> f64 {
    micros as f64 / SECOND_US as f64
}
