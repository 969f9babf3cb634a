//! InfluxDB's annotated CSV: tables one under another, each with a header and tags of its own.

use csv::StringRecord;

use super::RowReader;
use super::records::RawRows;
use super::shape::Dialect;
use crate::recording::ReadFault;
use crate::recording::bytes::Text;
use crate::recording::cells::trimmed;

/// The columns that it is read as. A series is `MEASUREMENT/TAG.../FIELD`.
pub(super) const SERIES_COLUMNS: [&str; 3] = ["_time", "_series", "_value"];

const NEEDED: [&str; 3] = ["_time", "_value", "_field"];

pub(super) fn is_header<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    names.filter(|name| NEEDED.contains(name)).collect::<std::collections::BTreeSet<_>>().len()
        == NEEDED.len()
}

pub(super) struct InfluxSeries {
    records: RawRows,
    record: StringRecord,
    width: usize,
    time: usize,
    value: usize,
    name_parts: Vec<usize>,
}

impl InfluxSeries {
    pub fn new(text: Text, shape: &Dialect) -> Result<Self, ReadFault> {
        Ok(Self {
            records: RawRows::new(text, shape.delimiter, shape.header_line)?,
            record: StringRecord::new(),
            width: 0,
            time: 0,
            value: 0,
            name_parts: Vec::new(),
        })
    }

    fn start_table(&mut self) {
        let names: Vec<_> = self.record.iter().map(trimmed).collect();
        let place = |name| names.iter().position(|other| *other == name);
        let is_tag =
            |name: &str| !name.starts_with('_') && !["", "result", "table"].contains(&name);
        let mut tags: Vec<_> = (0..names.len()).filter(|place| is_tag(names[*place])).collect();
        tags.sort_by_key(|place| names[*place]);
        self.name_parts =
            place("_measurement").into_iter().chain(tags).chain(place("_field")).collect();
        self.width = names.len();
        (self.time, self.value) = (place("_time").unwrap_or(0), place("_value").unwrap_or(0));
    }
}

impl RowReader for InfluxSeries {
    fn read(&mut self, cells: &mut StringRecord) -> Result<bool, ReadFault> {
        while self.records.read(&mut self.record)? {
            if trimmed(&self.record[0]).starts_with('#') {
                continue;
            }
            if is_header(self.record.iter().map(trimmed)) {
                self.start_table();
                continue;
            }
            let (found, named) = (self.record.len(), self.width);
            if found != named {
                let cause =
                    format!("the row has {found} fields, but its table's header has {named}");
                return Err(ReadFault::at(self.line(), cause));
            }
            let parts = self.name_parts.iter().map(|place| trimmed(&self.record[*place]));
            let name = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
            cells.clear();
            cells.extend([&self.record[self.time], &name, &self.record[self.value]]);
            return Ok(true);
        }
        Ok(false)
    }

    fn line(&self) -> u64 {
        self.records.line
    }

    fn bytes_read(&self) -> u64 {
        self.records.bytes_read()
    }
}
