//! Reads the field that an input's `time` names, and notices a wrong `time_zone`.

use fogline_core::time::SECOND_US;
use fogline_host::settings::duration_text;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::message::{Datum, unix_us};

/// Every zone is a multiple of this from UTC.
const ZONE_STEP_S: i64 = 15 * 60;
/// How far two zones can be apart. Less is a late message, and more a clock that is not set.
const ZONE_DIFFERENCES_S: std::ops::RangeInclusive<i64> = 30 * 60..=26 * 3_600;

pub(super) struct MessageTime {
    pub unix_us: u64,
    /// As it was written, if that was without an offset.
    local: Option<DateTime>,
}

impl MessageTime {
    pub fn read(datum: &Datum, zone: &TimeZone) -> Option<Self> {
        let (time, local) = match (datum.number(), datum) {
            (Some(number), _) if number.is_finite() => {
                return Some(Self { unix_us: unix_us(number), local: None });
            }
            (_, Datum::Text(text)) => match text.parse::<Timestamp>() {
                Ok(time) => (time, None),
                Err(_) => {
                    let local = text.parse().ok()?;
                    (zone.to_timestamp(local).ok()?, Some(local))
                }
            },
            _ => return None,
        };
        Some(Self { unix_us: time.as_microsecond().max(0) as u64, local })
    }

    /// What to do about a time without an offset that is as far from now as another zone's would be.
    pub fn zone_advice(&self, now_us: u64) -> Option<String> {
        let now_s = (now_us / SECOND_US) as i64;
        let from_now =
            |unix_s: i64| (unix_s - now_s + ZONE_STEP_S / 2).div_euclid(ZONE_STEP_S) * ZONE_STEP_S;
        let (local, error_s) = (self.local?, from_now((self.unix_us / SECOND_US) as i64));
        if !ZONE_DIFFERENCES_S.contains(&error_s.abs()) {
            return None;
        }
        let offset_s = from_now(Offset::UTC.to_timestamp(local).ok()?.as_second());
        let sign = if offset_s < 0 { '-' } else { '+' };
        let (hours, minutes) = (offset_s.abs() / 3_600, offset_s.abs() / 60 % 60);
        Some(format!(
            "Its time has no zone, and is about {} {}. If the sender's clock is right, set time_zone = \"{sign}{hours:02}:{minutes:02}\", or a name such as \"Europe/Oslo\" if it keeps summer time",
            duration_text(error_s.unsigned_abs() * SECOND_US),
            if error_s < 0 { "behind" } else { "ahead" },
        ))
    }
}
