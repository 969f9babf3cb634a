//! The time of day and of week at which a slot starts.

use fogline_host::time::timestamp;
use fogline_learn::LocalTime;
use jiff::civil::Weekday;
use jiff::tz::TimeZone;

#[derive(Clone)]
pub(super) struct LocalClock {
    zone: TimeZone,
    period_us: u64,
}

impl LocalClock {
    pub fn new(zone: &str, period_us: u64) -> Self {
        Self { zone: TimeZone::get(zone).unwrap_or(TimeZone::UTC), period_us }
    }

    pub fn at(&self, slot: u64) -> LocalTime {
        let time = self.zone.to_datetime(timestamp(slot.saturating_mul(self.period_us)));
        LocalTime {
            hour: f32::from(time.hour()) + f32::from(time.minute()) / 60.0,
            is_weekend: matches!(time.weekday(), Weekday::Saturday | Weekday::Sunday),
        }
    }
}
