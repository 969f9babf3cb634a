//! What the text of one cell means.

use fogline_core::Reading;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

const MISSING: [&str; 10] =
    ["", "nan", "na", "n/a", "#n/a", "null", "none", "unavailable", "unknown", "?"];
const TRUE: [&str; 3] = ["true", "on", "yes"];
const FALSE: [&str; 3] = ["false", "off", "no"];

/// As seconds this is past the year 5000, and as milliseconds it is 1973.
const FIRST_MILLISECONDS: f64 = 1e11;

fn is_among(text: &str, spellings: &[&str]) -> bool {
    spellings.iter().any(|spelling| text.eq_ignore_ascii_case(spelling))
}

pub(super) fn is_missing(text: &str) -> bool {
    is_among(text, &MISSING)
}

/// `None` if the text is neither a number nor a way of saying that there is none.
pub(super) fn reading(text: &str) -> Option<Reading> {
    match text.parse() {
        Ok(value) => Some(Reading::new(value)),
        Err(_) if is_missing(text) => Some(Reading::MISSING),
        Err(_) if is_among(text, &TRUE) => Some(Reading::new(1.0)),
        Err(_) => is_among(text, &FALSE).then(|| Reading::new(0.0)),
    }
}

/// Unix seconds or milliseconds, or ISO 8601, which is in `zone` if it has no offset.
pub(super) fn unix_us(text: &str, zone: &TimeZone) -> Option<u64> {
    let time = match text.parse::<f64>() {
        Ok(number) if number.is_nan() => return None,
        Ok(number) => {
            let micros_each = if number < FIRST_MILLISECONDS { 1e6 } else { 1e3 };
            Timestamp::from_microsecond((number * micros_each).round().max(-1.0) as i64).ok()?
        }
        Err(_) => text.parse().or_else(|_| zone.to_timestamp(text.parse::<DateTime>()?)).ok()?,
    };
    u64::try_from(time.as_microsecond()).ok()
}
