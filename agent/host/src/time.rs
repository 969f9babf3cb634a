//! Wall-clock time.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;

/// The date, which may be wrong and may jump. One before 1970 reads as 0.
pub fn unix_us() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64)
}

/// A Unix time as a date, or the last date if it is beyond that.
pub fn timestamp(unix_us: u64) -> Timestamp {
    Timestamp::from_microsecond(unix_us.cast_signed()).unwrap_or(Timestamp::MAX)
}
