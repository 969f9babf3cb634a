//! A column of times, in which the rows before a cell help to say what it means.

use std::borrow::Cow;

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, civil};

use super::CellError;
use crate::recording::layout::setting;

/// The spreadsheet days of 1990 to 2099.
const SPREADSHEET_DATES: std::ops::Range<f64> = 32_874.0..73_051.0;
const LAST_US: i64 = 253_402_207_200_000_000;
/// In a repeated hour, a step back of less than this is a logger's jitter.
const JITTER_US: i64 = 120_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
    SpreadsheetDays,
}

/// The times that one series has had.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TimeContext {
    last_us: Option<i64>,
    step_us: i64,
    /// Its numbers count time, so none is a date such as 20260302.
    counts: bool,
}

impl TimeContext {
    /// A number, with a point for its decimal mark, as Unix time.
    pub fn follow_number<'a>(
        &mut self,
        text: &str,
        unit: Option<TimeUnit>,
        zone_at: impl Fn(DateTime) -> Result<Cow<'a, TimeZone>, CellError>,
    ) -> Result<u64, CellError> {
        let number: f64 =
            text.parse().ok().filter(|number| *number >= 0.0).ok_or_else(not_a_time)?;
        if unit.is_none() && !self.counts {
            if let Some(local) = compact_date(text) {
                return self.follow_date(local, &*zone_at(local)?);
            }
            if SPREADSHEET_DATES.contains(&number) {
                return Err(CellError::Ambiguous(format!(
                    r#"may be a spreadsheet's date, or time elapsed. Set {} to "spreadsheet", "s" or "ms""#,
                    setting("time_unit")
                )));
            }
        }
        self.counts = true;
        // Each bound is past the year 5000 in the unit before it, and is 1973 in its own.
        let unix_us = match unit.unwrap_or(match number {
            ..1e11 => TimeUnit::Seconds,
            ..1e14 => TimeUnit::Milliseconds,
            ..1e17 => TimeUnit::Microseconds,
            _ => TimeUnit::Nanoseconds,
        }) {
            TimeUnit::Seconds => number * 1e6,
            TimeUnit::Milliseconds => number * 1e3,
            TimeUnit::Microseconds => number,
            TimeUnit::Nanoseconds => number / 1e3,
            TimeUnit::SpreadsheetDays => {
                let since = SignedDuration::from_millis((number * 86_400e3).round() as i64);
                let local = civil::datetime(1899, 12, 30, 0, 0, 0, 0).checked_add(since);
                let local = local.map_err(|_| not_a_time())?;
                return self.follow_date(local, &*zone_at(local)?);
            }
        };
        self.follow(unix_us.round() as i64)
    }

    /// A date and time in a zone, as Unix time.
    pub fn follow_date(&mut self, local: DateTime, zone: &TimeZone) -> Result<u64, CellError> {
        let at = |offset: Offset| {
            offset.to_timestamp(local).map(|time| time.as_microsecond()).map_err(|_| not_a_time())
        };
        let unix_us = match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => at(offset)?,
            AmbiguousOffset::Fold { before, after } => self.choose(at(before)?, at(after)?),
            AmbiguousOffset::Gap { .. } => {
                return Err(CellError::Ambiguous(format!(
                    r#"is a time that the clocks of {} skipped. Set `time_zone` to the logger's own, such as "UTC" or "Etc/GMT-1""#,
                    zone.iana_name().unwrap_or("this zone")
                )));
            }
        };
        self.follow(unix_us)
    }

    /// When clocks go back an hour comes twice: the first, until the rows have passed it.
    fn choose(&self, earlier_us: i64, later_us: i64) -> i64 {
        let Some(last_us) = self.last_us else { return earlier_us };
        let is_newest_first = self.step_us < -JITTER_US || self.step_us < 0 && last_us > later_us;
        let (first_us, second_us, ahead_us) = if is_newest_first {
            (later_us, earlier_us, last_us - later_us)
        } else {
            (earlier_us, later_us, earlier_us - last_us)
        };
        let is_hourly = self.step_us.abs() >= later_us - earlier_us - JITTER_US;
        let has_passed = ahead_us < -JITTER_US || is_hourly && ahead_us == 0;
        if has_passed { second_us } else { first_us }
    }

    fn follow(&mut self, unix_us: i64) -> Result<u64, CellError> {
        if !(0..=LAST_US).contains(&unix_us) {
            return Err(not_a_time());
        }
        if let Some(last_us) = self.last_us.replace(unix_us).filter(|last_us| *last_us != unix_us) {
            self.step_us = unix_us - last_us;
        }
        Ok(unix_us as u64)
    }
}

pub(crate) fn not_a_time() -> CellError {
    CellError::Wrong(
        "is not a time from 1970 on. Write it like 2026-03-02 08:15:00, or in Unix seconds"
            .to_owned(),
    )
}

/// Such as 20260302, 202603020815 or 20260302081500.
fn compact_date(text: &str) -> Option<DateTime> {
    if ![8, 12, 14].contains(&text.len()) {
        return None;
    }
    let local = DateTime::strptime("%Y%m%d%H%M%S", format!("{text:0<14}")).ok()?;
    (1990..2100).contains(&local.year()).then_some(local)
}
