//! Whether a table is in long form, and which of its columns say when, whose and how much.

use super::ids::{self, Candidate, Ids, NameKind};
use crate::recording::formats::is_history_header;
use crate::recording::layout::{IdSearch, Layout, setting};
use crate::recording::table::{Column, Recording};
use crate::recording::{RecordingError, is_device_id};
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
/// Each of these may be an id, but as well a reading or a state.
const LOOSE_IDS: [&str; 11] = [
    "sensor", "logger", "probe", "meter", "model", "room", "location", "site", "zone", "area",
    "machine",
];
const VALUES: [&str; 5] = ["state", "_value", "value", "reading", "val"];
const UNITS: [&str; 3] = ["unit", "units", "unit_of_measurement"];
const REMARKS: [&str; 2] = ["", "id"];

pub(crate) struct LongColumns {
    pub date: Column,
    pub time_of_day: Option<Column>,
    /// Their cells, with `/` between them, name the sensor or the device.
    pub sensor: Vec<Column>,
    /// The reading of that sensor.
    pub value: Option<Column>,
    /// Each is a sensor too, with the column's name after that one's.
    pub further: Vec<Column>,
    /// Home Assistant writes a row only when a state changes.
    pub logs_changes: bool,
}

impl LongColumns {
    /// `None` for a table that has a column for each sensor. `again` opens it a second time.
    pub fn find(
        table: &Recording,
        layout: &Layout,
        again: impl FnOnce() -> Result<Recording, RecordingError>,
    ) -> Result<Option<Self>, RecordingError> {
        if layout.is_long == Some(false) {
            return Ok(None);
        }
        let (sensor_key, value_key) = (setting("sensor_column"), setting("value_column"));
        let sensor = named_or_first(table, &layout.sensor_columns, &SENSORS, &sensor_key)?;
        let value =
            named_or_first(table, layout.value_column.as_slice(), &VALUES, &value_key)?.pop();
        let (times, units) = (present(table, &TIMES), present(table, &UNITS));
        let remarks = [&present(table, &REMARKS)[..], &units, &table.time_parts.columns()].concat();
        let has_no_others = !sensor.is_empty()
            && !times.is_empty()
            && value.is_some_and(|value| {
                others(table, &[&sensor, &[value], &times, &remarks]).is_empty()
            });
        let is_set = layout.is_long.is_some()
            || layout.value_column.is_some()
            || !layout.sensor_columns.is_empty();
        let logs_changes = is_history_header(&table.header.names);
        let is_long = is_set || logs_changes || has_no_others;
        let (date, time_of_day) = match time_columns(table, layout) {
            Ok(time) => time,
            Err(error) => return if is_long { Err(error) } else { Ok(None) },
        };
        let time = Vec::from_iter([date].into_iter().chain(time_of_day));

        let known = if is_long { sensor } else { Vec::new() };
        let mut candidates = id_candidates(table, layout, value.is_some());
        candidates.retain(|it| !time.contains(&it.column) && !known.contains(&it.column));
        let own_units = units.iter().filter(|it| is_long && !known.contains(it));
        candidates.extend(own_units.map(|&column| Candidate { column, kind: NameKind::Unit }));
        let Ids { needed, redundant } = if candidates.is_empty() || logs_changes {
            Ids::default()
        } else {
            ids::find(again()?, (date, time_of_day), &known, &candidates)?
        };
        // A device comes before what it measures. Beside devices alone, `state` is a column like any other.
        let usual_sensors = present(table, &SENSORS);
        let (units, needed): (Vec<_>, Vec<_>) =
            needed.into_iter().partition(|it| units.contains(it));
        let (sensors, devices): (Vec<_>, _) =
            needed.into_iter().partition(|it| usual_sensors.contains(it));
        let value = value.filter(|_| is_long || !sensors.is_empty());
        let sensor = [devices, sensors, known, units].concat();
        let further =
            others(table, &[&sensor, value.as_slice(), &time, &times, &remarks, &redundant]);
        match (&sensor[..], value, &further[..]) {
            ([], ..) if !is_long => Ok(None),
            ([], ..) => Err(unnamed(table, &sensor_key)),
            (_, None, []) => Err(unnamed(table, &value_key)),
            _ => Ok(Some(Self { date, time_of_day, sensor, value, further, logs_changes })),
        }
    }
}

fn present(table: &Recording, names: &[&str]) -> Vec<Column> {
    names.iter().filter_map(|name| table.column(name).ok()).collect()
}

fn others(table: &Recording, used: &[&[Column]]) -> Vec<Column> {
    table.columns().filter(|column| !used.iter().any(|it| it.contains(column))).collect()
}

/// The columns that a setting names, or else the first of the usual ones.
fn named_or_first(
    table: &Recording,
    names: &[String],
    usual: &[&str],
    key: &str,
) -> Result<Vec<Column>, RecordingError> {
    if names.is_empty() {
        return Ok(present(table, usual).into_iter().take(1).collect());
    }
    let absent = |name, cause| table.error(format!("{key} is {}, {cause}", quoted(name)));
    names.iter().map(|name| table.column(name).map_err(|cause| absent(name, cause))).collect()
}

fn unnamed(table: &Recording, key: &str) -> RecordingError {
    table.error(format!("in long form, {key} must name a column"))
}

fn time_columns(
    table: &Recording,
    layout: &Layout,
) -> Result<(Column, Option<Column>), RecordingError> {
    let key = "`time` (--time of `init`)";
    match (
        &named_or_first(table, &layout.time_columns, &TIMES, key)?[..],
        &present(table, &["date", "time"])[..],
    ) {
        ([first], &[date, time]) if *first == time && layout.time_columns.is_empty() => {
            Ok((date, Some(time)))
        }
        ([date, rest @ ..], _) => Ok((*date, rest.first().copied())),
        ([], _) => Err(unnamed(table, key)),
    }
}

/// The likeliest come first. `has_values` if the table has a column such as `value`.
fn id_candidates(table: &Recording, layout: &Layout, has_values: bool) -> Vec<Candidate> {
    let wanted = match &layout.ids {
        _ if !layout.sensor_columns.is_empty() => return Vec::new(),
        IdSearch::Off => return Vec::new(),
        IdSearch::All => &[][..],
        IdSearch::Except(names) => names,
    };
    let wanted = Vec::from_iter(wanted.iter().filter_map(|name| table.column(name).ok()));
    let candidate = |column: Column| {
        let name = table.name(column).to_lowercase();
        // Of a JSON path, the last key.
        let key = name.trim_end_matches('.').rsplit('.').next()?;
        let kind = match () {
            () if key == "channel" => NameKind::Channel,
            () if is_device_id(key) => NameKind::Id,
            () if !LOOSE_IDS.contains(&key) && !SENSORS.contains(&&*name) => return None,
            () if has_values => NameKind::IdOrState,
            () => NameKind::IdOrReading,
        };
        Some(Candidate { column, kind })
    };
    let columns = table.columns().filter(|it| !wanted.contains(it));
    let mut candidates = Vec::from_iter(columns.filter_map(candidate));
    let says_id = |column| table.name(column).to_lowercase().ends_with("id");
    candidates.sort_by_key(|it| (it.kind, !says_id(it.column)));
    candidates
}
