//! Long form, which has a row for each reading or each device's report, read as a row for each slot
//! and a column for each sensor.

mod columns;
mod ids;
mod report_times;
mod series;
mod slots;
mod sorter;

use std::borrow::Cow;
use std::collections::HashMap;

use jiff::tz::TimeZone;

pub(super) use self::columns::LongColumns;
pub use self::report_times::typical_period_us;
use self::series::{Series, merge_shared};
use self::slots::Slots;
use self::sorter::{LongReading, Sorter};
use super::cells::TimeContext;
use super::layout::Layout;
use super::table::Recording;
use super::{MAX_COLUMNS, RecordingError, parse_id};

/// Longer than any number or class, so a text that is cut to this is neither.
const MAX_VALUE_BYTES: usize = 300;
const MAX_NAME_BYTES: usize = 1024;

/// What the rows with one name have had.
#[derive(Default)]
struct Device {
    times: TimeContext,
    /// The place of each column's series.
    series: HashMap<usize, u16>,
}

/// Reads all of a table, since it may be in any order. Returns the new columns' names and their rows.
pub(super) fn resample(
    table: &mut Recording,
    columns: &LongColumns,
    layout: &Layout,
) -> Result<(Vec<String>, Slots), RecordingError> {
    let (zone, path) = (layout.zone.clone().unwrap_or(TimeZone::UTC), table.path().to_owned());
    let (mut devices, mut all_series) = (HashMap::<_, Device>::new(), Vec::new());
    let mut sorter = Sorter::default();
    while let Some(row) = table.next_row()? {
        // One missing id makes pandas write all the others like 101.0.
        let whole = |id: &'_ str| parse_id(id).and(id.find('.')).unwrap_or(id.len());
        let parts = columns.sensor.iter().map(|it| row.cell(*it)).map(|id| &id[..whole(id)]);
        let name = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("/");
        // A gateway's own messages among its devices' have no id.
        let name =
            if name.is_empty() && columns.value.is_none() { "none".to_owned() } else { name };
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            let cause = format!("is not a sensor's name, of 1 to {MAX_NAME_BYTES} bytes");
            return Err(row.error(columns.sensor[0], cause));
        }
        let device = devices.entry(name.clone()).or_default();
        let unix_us = row.follow(&mut device.times, columns.date, columns.time_of_day, &zone)?;
        for &column in columns.value.iter().chain(&columns.further) {
            let (is_value, known) = (columns.value == Some(column), device.series.get(&column.0));
            // A report may leave out what has not changed, but Home Assistant's has every attribute.
            if row.cell(column).is_empty()
                && !is_value
                && !(columns.logs_changes && known.is_some())
            {
                continue;
            }
            let sensor = *device.series.entry(column.0).or_insert_with(|| {
                let own = row.0.written_name(column);
                let name = if is_value { name.clone() } else { format!("{name}/{own}") };
                let may_share = !is_value && !columns.logs_changes;
                all_series.push(Series::new(name, may_share.then(|| own.to_owned())));
                (all_series.len() - 1) as u16
            });
            // A further column is refused only if it is used.
            let as_written =
                |error| if is_value { Err(error) } else { Ok(Cow::from(row.cell(column))) };
            let text = row.plain_text(column).or_else(as_written)?;
            let text = text[..text.floor_char_boundary(MAX_VALUE_BYTES)].to_owned();
            all_series[usize::from(sensor)].add(unix_us, &text);
            let report = LongReading { unix_us, line: row.line(), sensor, text };
            sorter.add(report).map_err(|error| sorter::fault(error).in_file(&path))?;
        }
        if all_series.len().max(devices.len()) >= MAX_COLUMNS {
            let cause = format!("is one sensor more than the limit of {}", MAX_COLUMNS - 1);
            return Err(row.error(columns.sensor[0], cause));
        }
    }
    let (all_series, places) = merge_shared(all_series);
    let (mut names, report_times): (Vec<_>, Vec<_>) =
        all_series.into_iter().map(|series| (series.name, series.report_times)).unzip();
    names.insert(0, table.name(columns.date).to_owned());
    let timing = report_times::timing(&report_times, columns.logs_changes, layout);
    let sorted = sorter.finish().map_err(sorter::fault);
    let slots = sorted.and_then(|reports| Slots::new(reports, places, timing, table.bytes_read()));
    Ok((names, slots.map_err(|fault| fault.in_file(&path))?))
}
