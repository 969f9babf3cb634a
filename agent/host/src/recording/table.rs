//! A recording's header and rows.

use std::cell::Cell;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use csv::StringRecord;

use super::bytes::RewindableInput;
use super::cells::{TimeContext, folded};
use super::formats::{Header, RowReader};
use super::layout::{Layout, setting};
use super::row::Row;
use super::states::Contents;
use super::survey::Survey;
use super::{ReadFault, RecordingError, formats, long};
use crate::wording::did_you_mean;

/// A place in one recording's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(pub(super) usize);

impl Column {
    /// Its place, from 0.
    pub fn index(self) -> usize {
        self.0
    }
}

/// A column's times, kept so that reading a row twice gives one answer.
#[derive(Clone, Copy, Default)]
pub(super) struct Times {
    pub row: u64,
    pub before_row: TimeContext,
    pub after_row: TimeContext,
}

/// An open recording.
pub struct Recording {
    path: PathBuf,
    pub(super) header: Header,
    pub(super) rows: Box<dyn RowReader>,
    pub(super) cells: StringRecord,
    pub(super) rows_read: u64,
    pub(super) survey: Survey,
    pub(super) times: Vec<Cell<Times>>,
    pub(super) contents: Vec<Contents>,
    /// The columns by name, since a road has thousands and each is asked for.
    by_name: Vec<Column>,
    folded_names: Vec<String>,
    period_us: Option<u64>,
}

impl Recording {
    /// Opens a table, or standard input for `-`, and works out how it is written.
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        Self::open_with(path, &Layout::fixed())
    }

    /// Opens a table of which something is known. Long form is read whole, to be sorted.
    pub fn open_with(path: &Path, layout: &Layout) -> Result<Self, RecordingError> {
        let input = RewindableInput::open(path)
            .map_err(|error| ReadFault::unreadable(error).in_file(path))?;
        let (header, rows) = formats::open(&input, layout).map_err(|fault| fault.in_file(path))?;
        let survey = Survey::new(Some(input), layout.clone(), header.is_json);
        let table = Self::new(path, header, rows, survey);
        let Some(columns) = long::LongColumns::find(&table, layout)? else { return Ok(table) };
        let (header, rows) = long::resample(table, &columns, layout)?;
        let period_us = Some(rows.period_us());
        let survey = Survey::new(None, Layout::default(), true);
        Ok(Self { period_us, ..Self::new(path, header, Box::new(rows), survey) })
    }

    fn new(path: &Path, header: Header, rows: Box<dyn RowReader>, survey: Survey) -> Self {
        let mut by_name = Vec::from_iter((0..header.names.len()).map(Column));
        by_name.sort_by_key(|column| &header.names[column.0]);
        Self {
            by_name,
            path: path.to_owned(),
            contents: header.names.iter().map(|_| Contents::default()).collect(),
            times: vec![Cell::default(); header.names.len()],
            folded_names: header.names.iter().map(|name| loosely(name)).collect(),
            header,
            rows,
            cells: StringRecord::new(),
            rows_read: 0,
            survey,
            period_us: None,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How much of the file has been read, before any unzipping.
    pub fn bytes_read(&self) -> u64 {
        self.rows.bytes_read()
    }

    /// Whether its columns are in an order that somebody chose, unlike JSON's keys or long form's sensors.
    pub fn is_in_written_order(&self) -> bool {
        !self.header.is_json && self.period_us.is_none()
    }

    /// If it was in long form, the column that has the start of each slot.
    pub fn resampled_time(&self) -> Option<Column> {
        self.period_us.map(|_| Column(0))
    }

    /// The period that long form was resampled to.
    pub fn resampled_period_us(&self) -> Option<u64> {
        self.period_us
    }

    pub fn columns(&self) -> impl Iterator<Item = Column> + use<> {
        (0..self.header.names.len()).map(Column)
    }

    pub fn name(&self, column: Column) -> &str {
        &self.header.names[column.0]
    }

    /// The column with this name, or else the only one that differs from it in case, spaces or `_`.
    ///
    /// The error is the text after "... reads NAME, ", since only the caller knows who wants it.
    pub fn column(&self, name: &str) -> Result<Column, String> {
        let first = self.by_name.partition_point(|&column| self.name(column) < name);
        let rest = self.by_name[first..].iter().copied();
        let mut matches = Vec::from_iter(rest.take_while(|&column| self.name(column) == name));
        if matches.is_empty() {
            let loose = loosely(name);
            matches.extend(self.columns().filter(|column| self.folded_names[column.0] == loose));
        }
        let place = || format!("the header at {}:{}", self.path.display(), self.header.line);
        let advice = || did_you_mean(name, self.header.names.iter().map(String::as_str));
        match matches[..] {
            [column] => Ok(column),
            [_, _, ..] => Err(format!("which {} has twice. Rename one.", place())),
            [] if self.period_us.is_some() => {
                let (path, form) = (self.path.display(), setting("form"));
                Err(format!(
                    r#"which is not a sensor of {path}. {} If it is not in long form, set {form} to "wide"."#,
                    advice()
                ))
            }
            [] => {
                Err(format!("which {} does not have. {}{}", place(), advice(), self.layout_hint()))
            }
        }
    }

    /// Advice on the setting that may have been guessed wrong.
    fn layout_hint(&self) -> String {
        let set = |doubt, key| format!(" If {doubt}, set {}.", setting(key));
        match &self.header {
            Header { is_json: true, .. } => String::new(),
            Header { names, .. } if names.len() == 1 => set("it has more columns", "delimiter"),
            Header { line: 2.., .. } => set("the names are on another line", "header_line"),
            Header { .. } => String::new(),
        }
    }

    /// The next row, until the file ends.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, RecordingError> {
        let more = self.rows.read(&mut self.cells).map_err(|fault| fault.in_file(&self.path))?;
        self.rows_read += u64::from(more);
        Ok(more.then_some(Row(self)))
    }

    /// An error about the row that was read last.
    pub fn error(&self, cause: impl Display) -> RecordingError {
        ReadFault::at(self.rows.line().max(self.header.line), cause).in_file(&self.path)
    }

    /// The error for a file that has ended without a row.
    pub fn no_rows(&self) -> RecordingError {
        ReadFault::at(self.header.line, "there are no rows under this header").in_file(&self.path)
    }
}

fn loosely(name: &str) -> String {
    folded(name).replace('_', " ")
}
