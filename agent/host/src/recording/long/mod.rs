//! Long form, which has a row for each reading, read as a row for each slot and a column for each sensor.

mod columns;
mod report_times;
mod slots;
mod sorter;

use std::collections::HashMap;

use jiff::tz::TimeZone;

pub(super) use self::columns::LongColumns;
use self::report_times::ReportTimes;
pub use self::report_times::typical_period_us;
use self::slots::Slots;
use self::sorter::{LongReading, Sorter};
use super::cells::TimeContext;
use super::formats::Header;
use super::layout::Layout;
use super::table::Recording;
use super::{MAX_COLUMNS, ReadFault, RecordingError};

/// Longer than any number or class, so a text that is cut to this is neither.
const MAX_VALUE_BYTES: usize = 300;
const MAX_NAME_BYTES: usize = 1024;

/// Reads all of a table, since it may be in any order.
pub(super) fn resample(
    mut table: Recording,
    columns: &LongColumns,
    layout: &Layout,
) -> Result<(Header, Slots), RecordingError> {
    let zone = layout.zone.clone().unwrap_or(TimeZone::UTC);
    let path = table.path().to_owned();
    let mut names = vec![table.name(columns.date).to_owned()];
    let mut places = HashMap::new();
    let mut sensors: Vec<(TimeContext, ReportTimes)> = Vec::new();
    let mut sorter = Sorter::default();
    while let Some(row) = table.next_row()? {
        let parts: Vec<_> = columns.sensor.iter().map(|column| row.cell(*column)).collect();
        let name = parts.join("/");
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            let cause = format!("is not a sensor's name, of 1 to {MAX_NAME_BYTES} bytes");
            return Err(row.error(columns.sensor[0], cause));
        }
        let sensor = *places.entry(name).or_insert_with_key(|name| {
            names.push(name.clone());
            sensors.push(Default::default());
            sensors.len() - 1
        });
        if names.len() > MAX_COLUMNS {
            let cause = format!("is one sensor more than the limit of {}", MAX_COLUMNS - 1);
            return Err(row.error(columns.sensor[0], cause));
        }
        let (trail, report_times) = &mut sensors[sensor];
        let unix_us = row.follow(trail, columns.date, columns.time_of_day, &zone)?;
        let text = row.number(columns.value)?.unwrap_or(row.cell(columns.value).into());
        let text = text[..text.floor_char_boundary(MAX_VALUE_BYTES)].to_owned();
        report_times.add(unix_us, &text);
        let report = LongReading { unix_us, line: row.line(), sensor: sensor as u16, text };
        sorter.add(report).map_err(|error| sorter::fault(error).in_file(&path))?;
    }
    let report_times: Vec<_> = sensors.into_iter().map(|(_, report_times)| report_times).collect();
    let timing = report_times::timing(&report_times, columns.logs_changes, layout);
    let slots =
        sorter.finish().map_err(sorter::fault).and_then(|reports| -> Result<_, ReadFault> {
            Slots::new(reports, timing, table.bytes_read())
        });
    Ok((Header { names, ..table.header }, slots.map_err(|fault| fault.in_file(&path))?))
}
