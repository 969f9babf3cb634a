//! The time of day that the Arduino IDE's serial monitor puts before each line, as in `08:15:00.250 -> `.

use jiff::SignedDuration;
use jiff::civil::Time;

/// The column that it becomes. It has no date, so it counts from the first midnight.
pub(super) const COLUMN: &str = "seconds";

/// The time that the Arduino IDE has put before a line, and the rest of that.
pub fn split_time_prefix(line: &str) -> Option<(Time, &str)> {
    let (time, rest) = line.split_at_checked("08:15:00.250".len())?;
    let rest = rest.strip_prefix(" ->")?;
    Some((time.parse().ok()?, rest))
}

#[derive(Default)]
pub(super) struct MonitorClock {
    last: Time,
    days: i64,
}

impl MonitorClock {
    /// Notes a line's time, and returns the rest of it.
    pub fn strip<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        let (time, rest) = split_time_prefix(line)?;
        // A smaller step back is the computer's clock being set.
        self.days += i64::from(self.last.duration_since(time) > SignedDuration::from_hours(2));
        self.last = time;
        Some(rest)
    }

    pub fn seconds(&self) -> String {
        let since_midnight = self.last.duration_since(Time::midnight());
        // Four decimals, since three could be taken for thousands.
        format!(
            "{:.4}",
            (SignedDuration::from_hours(24 * self.days) + since_midnight).as_secs_f64()
        )
    }
}
