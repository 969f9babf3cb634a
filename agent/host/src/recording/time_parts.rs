//! Columns that say how the times of their row are meant: `AM/PM`, `Time Zone` and `UTC Offset`.

use jiff::tz::TimeZone;

use super::RecordingError;
use super::cells::WrittenZone;
use super::row::Row;
use super::table::Column;

const HALF_DAYS: [&str; 2] = ["ampm", "meridiem"];
/// An offset comes first, since it also tells which of a repeated hour is meant.
const ZONES: [&str; 7] =
    ["utcoffset", "gmtoffset", "tzoffset", "timezoneoffset", "zoneoffset", "timezone", "tz"];

pub(super) struct TimeParts {
    half_day: Option<Column>,
    zone: Option<Column>,
}

impl TimeParts {
    pub fn find(names: &[String]) -> Self {
        let letters = |name: &String| name.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
        let names = Vec::from_iter(names.iter().map(letters));
        let first = |wanted: &[&str]| {
            wanted.iter().find_map(|it| names.iter().position(|name| name == it)).map(Column)
        };
        Self { half_day: first(&HALF_DAYS), zone: first(&ZONES) }
    }

    pub fn columns(&self) -> Vec<Column> {
        self.half_day.into_iter().chain(self.zone).collect()
    }
}

impl<'a> Row<'a> {
    pub(super) fn half_day(self) -> Option<&'a str> {
        self.0.time_parts.half_day.filter(|it| !self.is_missing(*it)).map(|it| self.cell(it))
    }

    /// A zone that is not known, such as one of Windows, is taken for the deployment's if that is set.
    pub(super) fn zone(self, own: &TimeZone) -> Result<Option<WrittenZone>, RecordingError> {
        let Some(column) = self.0.time_parts.zone.filter(|it| !self.is_missing(*it)) else {
            return Ok(None);
        };
        let text = self.cell(column);
        let zone = WrittenZone::parse(text).or_else(|| WrittenZone::parse(&format!("+{text}")));
        if zone.is_none() && *own == TimeZone::UTC {
            let cause = r#"is not a known zone. Set `time_zone` (--time-zone of `init`) to the one that is meant, such as "Europe/Berlin""#;
            return Err(RecordingError { is_ambiguity: true, ..self.error(column, cause) });
        }
        Ok(zone)
    }
}
