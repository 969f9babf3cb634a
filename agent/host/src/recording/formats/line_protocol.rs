//! InfluxDB's line protocol, read as a row for each field of each point.

use std::collections::VecDeque;
use std::io::BufRead;

use csv::StringRecord;
use influxdb_line_protocol::{FieldValue, parse_lines};

use super::{Damage, RowReader};
use crate::recording::ReadFault;
use crate::recording::bytes::Text;

pub(super) fn is_start(sample: &str) -> bool {
    let lines = || sample.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let is_point = |line: &&str| parse_lines(line).next().is_some_and(|point| point.is_ok());
    lines().filter(is_point).count() * 2 > lines().count()
}

pub(super) struct Points {
    text: Text,
    line: u64,
    time: i64,
    /// The series and the value of each field that is still to be given.
    fields: VecDeque<[String; 2]>,
}

impl Points {
    pub fn new(text: Text) -> Self {
        Self { text, line: 0, time: 0, fields: VecDeque::new() }
    }

    fn parse(&mut self, line: &str) -> Result<(), String> {
        let Some(point) = parse_lines(line.trim_end()).next() else { return Ok(()) };
        let point = point.map_err(|_| "this is not a line of InfluxDB's line protocol")?;
        let time = point.timestamp.ok_or("this point has no time after its fields")?;
        if time < self.time / 8 {
            return Err("this point's time has fewer digits than the one before".to_owned());
        }
        self.time = time;
        let mut tags = point.series.tag_set.unwrap_or_default();
        tags.sort_by(|(a, _), (b, _)| a.as_str().cmp(b));
        let parts = [&point.series.measurement].into_iter().chain(tags.iter().map(|(_, it)| it));
        let series = String::from_iter(parts.map(|part| format!("{part}/")));
        self.fields.extend(point.field_set.iter().map(|(field, value)| {
            let value = match value {
                FieldValue::I64(number) => number.to_string(),
                FieldValue::U64(number) => number.to_string(),
                FieldValue::F64(number) => number.to_string(),
                FieldValue::String(text) => text.to_string(),
                FieldValue::Boolean(truth) => truth.to_string(),
            };
            [format!("{series}{field}"), value]
        }));
        Ok(())
    }
}

impl RowReader for Points {
    fn read(&mut self, cells: &mut StringRecord) -> Result<bool, ReadFault> {
        let mut line = String::new();
        loop {
            if let Some(field) = self.fields.pop_front() {
                *cells = [self.time.to_string()].into_iter().chain(field).collect();
                return Ok(true);
            }
            line.clear();
            self.text.start_row();
            self.line += 1;
            match self.text.read_line(&mut line) {
                Ok(0) => return Ok(false),
                Ok(_) => {}
                Err(error) => return Err(ReadFault::reading(self.line, &error)),
            }
            let damage = if line.contains('=') { Damage::Torn } else { Damage::Text };
            self.parse(&line).map_err(|cause| ReadFault::damaged(self.line, cause, damage))?;
        }
    }

    fn line(&self) -> u64 {
        self.line
    }

    fn bytes_read(&self) -> u64 {
        self.text.bytes_read()
    }
}
