//! Times as people type them.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

/// A time of day with no date is on the day of `now`, and any time without an offset in its zone.
pub fn when(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let time = read(text.trim(), now).filter(|time| *time >= Timestamp::UNIX_EPOCH);
    time.ok_or_else(|| {
        format!(
            r#"{} is not a time. Write it like "2026-03-02 09:00", "09:00", "yesterday 14:30", "2h ago", "in 30m" or "now""#,
            fogline_host::wording::quoted(text)
        )
    })
}

fn read(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let lower = text.to_lowercase();
    let (word, rest) = lower.split_once(' ').unwrap_or((&lower, "0:00"));
    let on = |date: Date, time| local(date.to_datetime(time_of_day(time)?), now.time_zone());
    let later = |span: &str| Some(now.checked_add(span.parse::<Span>().ok()?).ok()?.timestamp());
    match word {
        "now" if lower == word => Some(now.timestamp()),
        "today" => on(now.date(), rest),
        "yesterday" => on(now.date().yesterday().ok()?, rest),
        "tomorrow" => on(now.date().tomorrow().ok()?, rest),
        "in" => later(rest),
        _ if lower.ends_with(" ago") => later(&lower),
        // Fewer digits are more likely a year, or a date or time without its marks.
        _ if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            Timestamp::from_second(text.parse().ok().filter(|_| text.len() >= 9)?).ok()
        }
        _ => (text.parse().ok())
            .or_else(|| on(word.parse().ok().filter(|_| !word.contains('t'))?, rest))
            .or_else(|| local(text.parse().ok()?, now.time_zone()))
            .or_else(|| on(now.date(), &lower)),
    }
}

/// Of `9:00`, `09:00` or `09:00:30`.
pub fn time_of_day(text: &str) -> Option<Time> {
    let text = text.trim();
    ["%H:%M", "%H:%M:%S%.f"].into_iter().find_map(|form| Time::strptime(form, text).ok())
}

fn local(time: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    zone.to_timestamp(time).ok()
}

/// Of `90m`, `1h 30m`, `2d`, `PT90M`, `1:30` or `1:30:00`. It is above zero.
pub fn span(text: &str) -> Option<SignedDuration> {
    let seconds = if text.matches(':').count() == 1 { ":00" } else { "" };
    let span = format!("{text}{seconds}").parse().ok();
    span.or_else(|| humantime::parse_duration(text).ok()?.try_into().ok())
        .filter(SignedDuration::is_positive)
}

pub fn unix_us(time: Timestamp) -> u64 {
    time.as_microsecond().max(0).cast_unsigned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_the_zone_and_from_the_day_of_now() {
        let now: ZonedDateTime = "2026-03-30T10:15[Europe/Berlin]".parse().unwrap();
        for (text, utc) in [
            ("now", "2026-03-30T08:15"),
            ("9:00", "2026-03-30T07:00"),
            ("Yesterday", "2026-03-28T23:00"),
            ("tomorrow 14:30", "2026-03-31T12:30"),
            ("2h ago", "2026-03-30T06:15"),
            ("in 1 day", "2026-03-31T08:15"),
            ("2026-01-05", "2026-01-04T23:00"),
            ("2026-01-05 9:00", "2026-01-05T08:00"),
            ("2026-01-05T09:00", "2026-01-05T08:00"),
            ("2026-01-05T09:00:00-05:00", "2026-01-05T14:00"),
            ("1767600000", "2026-01-05T08:00"),
        ] {
            assert_eq!(when(text, &now), Ok(format!("{utc}Z").parse().unwrap()), "{text}");
        }
        for text in ["", "900", "2026", "25:00", "03/04/2026", "soon", "1969-01-01", "now or never"]
        {
            assert!(when(text, &now).is_err(), "{text}");
        }
    }

    #[test]
    fn a_span_has_a_unit_or_a_colon() {
        let minutes = ["90m", "1h 30m", "PT90M", "1:30", "01:30:00", "1d", "90", "0s"]
            .map(|text| span(text).map_or(0, |span| span.as_mins()));
        assert_eq!(minutes, [90, 90, 90, 90, 90, 1_440, 0, 0]);
    }
}
