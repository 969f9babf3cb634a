//! A recording's header and rows.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use csv::ByteRecord;
use fogline_core::Reading;
use jiff::tz::TimeZone;

use super::source::Source;
use super::{RecordingError, cell};
use crate::suggest::{did_you_mean, quoted};

/// The most columns.
const MAX_COLUMNS: usize = 16_384;

/// A place in one recording's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(usize);

impl Column {
    /// Its place, from 0.
    pub fn index(self) -> usize {
        self.0
    }
}

/// An open recording.
pub struct Recording {
    path: PathBuf,
    reader: csv::Reader<Source>,
    names: Vec<String>,
    header_line: u64,
    cells: ByteRecord,
}

impl Recording {
    /// Opens a table, gzipped or not, and reads its header.
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        let whole_file =
            |cause: String| RecordingError { path: path.to_owned(), line: None, cause };
        let unreadable = |error| whole_file(format!("cannot read it: {error}"));
        let mut source = Source::open(path).map_err(unreadable)?;
        let start = source.peek().map_err(unreadable)?;
        if start.iter().take(64).any(|byte| *byte == 0) {
            return Err(whole_file("it is not UTF-8 text. Save it as CSV in UTF-8".to_owned()));
        }
        let delimiter = delimiter_of(start);
        let reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(source);
        let mut recording = Self {
            path: path.to_owned(),
            reader,
            names: Vec::new(),
            header_line: 0,
            cells: ByteRecord::new(),
        };
        if !recording.read_cells()? {
            return Err(whole_file(
                "it is empty, where a header row of column names should be".to_owned(),
            ));
        }
        let count = recording.cells.len();
        if count > MAX_COLUMNS {
            return Err(recording
                .error(format!("the header has {count} columns, and the limit is {MAX_COLUMNS}")));
        }
        recording.header_line = recording.line();
        recording.names = recording
            .cells
            .iter()
            .map(|name| String::from_utf8_lossy(name).trim().to_owned())
            .collect();
        Ok(recording)
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How much of the file has been read, before any unzipping.
    pub fn bytes_read(&self) -> u64 {
        self.reader.get_ref().file_position()
    }

    /// Every column.
    pub fn columns(&self) -> impl Iterator<Item = Column> + use<> {
        (0..self.names.len()).map(Column)
    }

    /// A column's name.
    pub fn name(&self, column: Column) -> &str {
        &self.names[column.0]
    }

    /// The column with this name.
    ///
    /// The error goes on from "... reads NAME, ", since only the caller knows who wants it.
    pub fn column(&self, name: &str) -> Result<Column, String> {
        let (path, line) = (self.path.display(), self.header_line);
        let mut matches = self.columns().filter(|column| self.names[column.0] == name);
        match (matches.next(), matches.next()) {
            (Some(column), None) => Ok(column),
            (Some(_), Some(_)) => {
                Err(format!("which the header at {path}:{line} has twice. Rename one."))
            }
            (None, _) => {
                let advice = did_you_mean(name, self.names.iter().map(String::as_str));
                Err(format!("which the header at {path}:{line} does not have. {advice}"))
            }
        }
    }

    /// The next row, until the file ends.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, RecordingError> {
        if !self.read_cells()? {
            return Ok(None);
        }
        let (found, named) = (self.cells.len(), self.names.len());
        if found != named {
            return Err(
                self.error(format!("the row has {found} fields, but the header has {named}"))
            );
        }
        Ok(Some(Row(self)))
    }

    /// Reads on to the next row that is not blank.
    fn read_cells(&mut self) -> Result<bool, RecordingError> {
        loop {
            self.reader.get_mut().start_row();
            let line = self.reader.position().line();
            let more =
                self.reader.read_byte_record(&mut self.cells).map_err(|error| RecordingError {
                    path: self.path.clone(),
                    line: Some(line),
                    cause: format!("cannot read on: {error}"),
                })?;
            // Every line has its end, so only an open quote reads past the last one.
            if more && self.reader.get_ref().has_ended() {
                return Err(RecordingError {
                    line: Some(self.reader.position().line() - self.quoted_line_ends()),
                    ..self.error("a quote is opened in this row, and never closed")
                });
            }
            if !more || !self.cells.as_slice().trim_ascii().is_empty() {
                return Ok(more);
            }
        }
    }

    /// The line on which the current row starts.
    fn line(&self) -> u64 {
        (self.reader.position().line() - self.quoted_line_ends())
            .saturating_sub(1)
            .max(self.header_line + 1)
    }

    fn quoted_line_ends(&self) -> u64 {
        self.cells.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64
    }

    /// An error about the row that was read last.
    pub fn error(&self, cause: impl Display) -> RecordingError {
        RecordingError {
            path: self.path.clone(),
            line: Some(self.line()),
            cause: cause.to_string(),
        }
    }

    /// The error for a file that has ended without a row.
    pub fn no_rows(&self) -> RecordingError {
        RecordingError {
            line: Some(self.header_line),
            ..self.error("there are no rows under this header")
        }
    }
}

/// Whichever of the usual delimiters the header has most of.
fn delimiter_of(start: &[u8]) -> u8 {
    let header =
        start.trim_ascii_start().split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    let unquoted = || header.split(|byte| *byte == b'"').step_by(2).flatten();
    let count = |delimiter: &u8| unquoted().filter(|byte| *byte == delimiter).count();
    [b'\t', b';', b','].into_iter().max_by_key(count).unwrap_or(b',')
}

/// One row, with as many cells as the header.
#[derive(Clone, Copy)]
pub struct Row<'a>(&'a Recording);

impl<'a> Row<'a> {
    /// The line on which it starts.
    pub fn line(self) -> u64 {
        self.0.line()
    }

    /// A cell's text, without the spaces around it.
    pub fn text(self, column: Column) -> Result<&'a str, RecordingError> {
        let text = str::from_utf8(&self.0.cells[column.0]);
        text.map(str::trim)
            .map_err(|_| self.error(column, "is not UTF-8. Save the file as CSV in UTF-8"))
    }

    /// Whether a cell is empty, or says in a usual way that it has no value.
    pub fn is_missing(self, column: Column) -> bool {
        self.text(column).is_ok_and(cell::is_missing)
    }

    /// A cell as a sensor's value.
    pub fn reading(self, column: Column) -> Result<Reading, RecordingError> {
        cell::reading(self.text(column)?).ok_or_else(|| {
            self.error(
                column,
                "is not a number. Write numbers like 1234.5, and leave a missing one empty",
            )
        })
    }

    /// A cell as a Unix time. One without an offset is taken to be in `zone`.
    pub fn unix_us(self, column: Column, zone: &TimeZone) -> Result<u64, RecordingError> {
        cell::unix_us(self.text(column)?, zone).ok_or_else(|| {
            self.error(
                column,
                "is not a time from 1970 on. Write it like 2026-03-02 08:15:00, or in Unix seconds",
            )
        })
    }

    /// An error that quotes a cell, and goes on with `complaint`.
    pub fn error(self, column: Column, complaint: impl Display) -> RecordingError {
        let text = quoted(String::from_utf8_lossy(&self.0.cells[column.0]).trim());
        self.0.error(format!("{text} in column {} {complaint}", quoted(&self.0.names[column.0])))
    }
}
