//! Whether a table is in long form, and which of its columns say when, what and how much.

use crate::recording::RecordingError;
use crate::recording::cells::is_among;
use crate::recording::layout::{Layout, setting};
use crate::recording::table::{Column, Recording};
use crate::wording::quoted;

const TIMES: [&str; 9] = [
    "last_changed",
    "last_updated",
    "_time",
    "timestamp",
    "datetime",
    "date_time",
    "time",
    "ts",
    "date",
];
const SENSORS: [&str; 14] = [
    "entity_id",
    "_series",
    "sensor",
    "sensor_id",
    "sensor_name",
    "entity",
    "topic",
    "variable",
    "metric",
    "measurement",
    "parameter",
    "field",
    "channel",
    "name",
];
const VALUES: [&str; 5] = ["state", "_value", "value", "reading", "val"];
/// Any other column may be a label or may tell two sensors apart, so the user must say.
const REMARKS: [&str; 5] = ["", "unit", "units", "unit_of_measurement", "id"];

pub(crate) struct LongColumns {
    pub date: Column,
    pub time_of_day: Option<Column>,
    /// Their cells, with `/` between them, name the sensor.
    pub sensor: Vec<Column>,
    pub value: Column,
    /// Home Assistant writes a row only when a state changes.
    pub logs_changes: bool,
}

impl LongColumns {
    /// `None` for a table that has a column for each sensor.
    pub fn find(table: &Recording, layout: &Layout) -> Result<Option<Self>, RecordingError> {
        let is_implied = !layout.sensor_columns.is_empty() || layout.value_column.is_some();
        let is_long = layout.is_long.or(is_implied.then_some(true));
        let first_of = |names: &[&str]| names.iter().find_map(|name| table.column(name).ok());
        let logs_changes = first_of(&SENSORS[..1])
            .and(first_of(&TIMES[..2]))
            .and(first_of(&VALUES[..1]))
            .is_some();
        let is_known = |column| {
            [&TIMES[..], &REMARKS].iter().any(|names| is_among(table.name(column), names))
                || [first_of(&SENSORS), first_of(&VALUES)].contains(&Some(column))
        };
        let looks_long = || {
            [&TIMES[..], &SENSORS, &VALUES].iter().all(|names| first_of(names).is_some())
                && (logs_changes || table.columns().all(is_known))
        };
        if !is_long.unwrap_or_else(looks_long) {
            return Ok(None);
        }
        let named = |names: &[String], usual: &[&str], key: &str| -> Result<Vec<_>, _> {
            if names.is_empty() {
                let unnamed = || table.error(format!("in long form, {key} must name a column"));
                return first_of(usual).map(|column| vec![column]).ok_or_else(unnamed);
            }
            let find = |name: &String| {
                table
                    .column(name)
                    .map_err(|cause| table.error(format!("{key} is {}, {cause}", quoted(name))))
            };
            names.iter().map(find).collect()
        };
        let time = match (table.column("date"), table.column("time")) {
            (Ok(date), Ok(time))
                if layout.time_columns.is_empty() && first_of(&TIMES) == Some(time) =>
            {
                vec![date, time]
            }
            _ => named(&layout.time_columns, &TIMES, "`time` (--time of `init`)")?,
        };
        Ok(Some(Self {
            date: time[0],
            time_of_day: time.get(1).copied(),
            sensor: named(&layout.sensor_columns, &SENSORS, &setting("sensor_column"))?,
            value: named(layout.value_column.as_slice(), &VALUES, &setting("value_column"))?[0],
            logs_changes,
        }))
    }
}
