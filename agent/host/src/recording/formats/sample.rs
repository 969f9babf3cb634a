//! The first lines of a file, from which its shape is worked out.

use std::io::BufRead;

use super::serial_monitor::split_time_prefix;
use crate::recording::ReadFault;
use crate::recording::bytes::{MAX_ROW_BYTES, Text};
use crate::recording::cells::trimmed;
use crate::recording::layout::Layout;

const LINES: usize = 200;
/// Of very wide rows, fewer are enough.
const FEWEST_LINES: usize = 24;
const ENOUGH_BYTES: usize = 32 << 10;

pub(super) struct FileSample {
    pub text: String,
    first_line: u64,
    /// Whether its lines have the serial monitor's time before them, which `text` is without.
    pub has_time_prefix: bool,
}

/// A row that is not blank.
pub(super) struct SampleRow {
    pub line: u64,
    pub last_line: u64,
    pub cells: Vec<String>,
    pub starts_with_quote: bool,
}

impl SampleRow {
    /// Its width without the empty cells at its end.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

impl FileSample {
    pub fn read(mut source: Text, layout: &Layout) -> Result<Self, ReadFault> {
        let skipped = layout.header_line.unwrap_or(0).saturating_sub(1);
        source.skip_lines(skipped)?;
        let (mut text, mut line) = (String::new(), String::new());
        let (mut first_line, mut count) = (skipped + 1, 0);
        while count < LINES && (count < FEWEST_LINES || text.len() < ENOUGH_BYTES) {
            source.start_row();
            line.clear();
            match source.read_line(&mut line) {
                Ok(0) => break,
                Ok(_)
                    if count == 0
                        && line.trim().is_empty()
                        && first_line < MAX_ROW_BYTES as u64 =>
                {
                    first_line += 1;
                }
                Ok(_) => {
                    text += &line;
                    count += 1;
                }
                Err(error) if count == 0 || ReadFault::inside(&error).is_some() => {
                    return Err(ReadFault::reading(first_line, &error));
                }
                // The reader of the rows reports it when it gets there.
                Err(_) => break,
            }
        }
        let has_time_prefix = text.lines().filter_map(split_time_prefix).count() * 2 > count;
        if has_time_prefix {
            let lines = text.split_inclusive('\n');
            text = lines
                .map(|it| {
                    split_time_prefix(it).map_or(it, |(_, rest)| rest.trim_start_matches(' '))
                })
                .collect();
        }
        Ok(Self { text, first_line, has_time_prefix })
    }

    /// The delimiter that a first line such as `sep=;` gives Excel.
    pub fn declared_delimiter(&self) -> Option<u8> {
        let line = self.text.lines().next()?.trim_matches('"');
        let (start, delimiter) = line.split_at_checked(4)?;
        delimiter.bytes().next().filter(|mark| {
            start.eq_ignore_ascii_case("sep=") && mark.is_ascii() && !mark.is_ascii_alphanumeric()
        })
    }

    pub fn rows(&self, delimiter: u8) -> Vec<SampleRow> {
        let is_spaced = delimiter == b' ';
        let text = if is_spaced { &self.text.replace('\t', " ") } else { &self.text };
        let reader = super::records::builder(delimiter).from_reader(text.as_bytes());
        let rows = reader.into_records().map_while(Result::ok).filter_map(|mut record| {
            let position = record.position()?.clone();
            let rest = text.get(position.byte() as usize..)?;
            let start = rest.trim_start_matches('\n');
            if is_spaced {
                super::records::close_up(&mut record);
            }
            let line = self.first_line + position.line() - 1 + (rest.len() - start.len()) as u64;
            Some(SampleRow {
                line,
                last_line: line + record.as_slice().matches('\n').count() as u64,
                cells: record.iter().map(|cell| trimmed(cell).to_owned()).collect(),
                starts_with_quote: start.starts_with('"'),
            })
        });
        let declarations = usize::from(self.declared_delimiter().is_some());
        rows.skip(declarations)
            .filter(|row| row.extent() > 0 && !row.cells[0].starts_with("```"))
            .collect()
    }
}
