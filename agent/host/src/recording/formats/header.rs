//! Tells the names of the columns from the titles above them, and from the units and data below.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::sample::SampleRow;
use crate::recording::cells::{is_missing, is_unit, is_value};

/// What the rows of a sample have in common.
pub(super) struct Body<'a> {
    rows: &'a [SampleRow],
    /// The width that most cells are in a row of.
    pub width: usize,
    extent: usize,
    /// For each column, whether it has numbers or times more than words.
    pub has_values: Vec<bool>,
}

impl<'a> Body<'a> {
    pub fn of(rows: &'a [SampleRow]) -> Self {
        let mut cells_by_width = BTreeMap::<usize, usize>::new();
        // A title's words would outweigh a short table.
        for row in &rows[rows.len() / 2..] {
            *cells_by_width.entry(row.cells.len()).or_default() += row.cells.len();
        }
        let commonest = cells_by_width.into_iter().max_by_key(|(_, cells)| *cells);
        let width = commonest.map_or(0, |(width, _)| width);
        let typical = || rows[rows.len() / 2..].iter().filter(|row| row.cells.len() == width);
        let has_values = |column: usize| {
            let cells = typical().map(|row| row.cells[column].as_str());
            let (values, words) = count_values_and_words(cells);
            values > 0 && values >= words
        };
        let extent = typical().map(SampleRow::extent).max().unwrap_or(0);
        Self { rows, width, extent, has_values: (0..width).map(has_values).collect() }
    }

    /// The place of the header among the rows.
    pub fn header(&self) -> Option<usize> {
        let place = self.width_without_details().map(|_| 0).or_else(|| self.header_of_body())?;
        let names: BTreeSet<_> =
            self.rows[place].cells.iter().filter(|cell| !cell.is_empty()).collect();
        // Rows under an earlier header with fewer or more columns must not pass for a title.
        let is_earlier_header = |pair: &[SampleRow]| {
            let shared = pair[0].cells.iter().filter(|cell| names.contains(cell)).count();
            shared > 1
                && shared * 2 >= names.len()
                && pair[1].cells.iter().any(|cell| is_value(cell))
        };
        self.rows[..place].windows(2).position(is_earlier_header).or(Some(place))
    }

    /// The width of the rows, if only the first has the header's last columns. Lascar's loggers give their serial number so.
    pub fn width_without_details(&self) -> Option<usize> {
        let [header, first, second, ..] = self.rows else { return None };
        let width = second.cells.len();
        let has_details = first.cells.len() == header.cells.len()
            && header.cells.get(width)?.to_lowercase().starts_with("serial")
            && self.is_wordy(header);
        has_details.then_some(width)
    }

    fn header_of_body(&self) -> Option<usize> {
        let candidates =
            || (0..self.rows.len()).filter(|place| self.could_name(&self.rows[*place]));
        let is_wordy = |place: usize| {
            self.rows.get(place).is_some_and(|row| self.could_name(row) && self.is_wordy(row))
        };
        let Some(first) = (0..self.rows.len()).find(|place| is_wordy(*place)) else {
            return candidates()
                .find(|place| !is_comment(&self.rows[*place]))
                .or(candidates().next());
        };
        // Details of an export can be as wide as a narrow table, and can hold a number or two.
        let is_data = |place: usize| !is_wordy(place) && self.is_data(&self.rows[place]);
        let is_set_apart = |place: usize| {
            let next = (place + 1..self.rows.len()).take(8).find(|next| is_wordy(*next));
            let is_new = |next: usize| !self.rows[next].cells.contains(&self.rows[first].cells[0]);
            !is_value(&self.rows[place].cells[0])
                && next.is_some_and(|next| self.follows_blank(next) && is_new(next))
        };
        let end = (first..self.rows.len()).find(|place| is_data(*place) && !is_set_apart(*place));
        let above_data = (first..end.unwrap_or(self.rows.len())).filter(|place| is_wordy(*place));
        above_data.max_by_key(|&place| {
            let row = &self.rows[place];

            let block = (1..=place).rfind(|place| self.follows_blank(*place));
            (!is_comment(row), distinct_names(row), block, Reverse(place))
        })
    }

    fn follows_blank(&self, place: usize) -> bool {
        self.rows[place].line > self.rows[place - 1].last_line + 1
    }

    /// Whether a row is as wide as a header, which lacks a name for R's row names.
    fn could_name(&self, row: &SampleRow) -> bool {
        let filled = row.cells.iter().filter(|cell| !cell.is_empty()).count();
        row.extent() <= self.width
            && row.cells.len() + 1 >= self.extent
            && filled * 2 >= self.extent
    }

    /// Its cells in the columns that have values below.
    fn over_values(&self, row: &'a SampleRow) -> impl Iterator<Item = &'a str> {
        row.cells
            .iter()
            .zip(&self.has_values)
            .filter(|(_, has)| **has)
            .map(|(cell, _)| cell.as_str())
    }

    fn is_wordy(&self, row: &'a SampleRow) -> bool {
        let (values, words) = count_values_and_words(self.over_values(row));
        words > values
    }

    fn is_data(&self, row: &'a SampleRow) -> bool {
        row.cells.len() == self.width && self.over_values(row).any(is_value)
    }

    /// A row of other words may be data with a mistake in it, and must not be skipped.
    pub fn is_units(&self, row: &'a SampleRow) -> bool {
        let words: Vec<_> = self.over_values(row).filter(|cell| !is_missing(cell)).collect();
        let units = words.iter().filter(|cell| is_unit(cell)).count();
        let is_dashes = row.cells.iter().all(|cell| cell.is_empty() || cell == "-");
        is_dashes
            || units > 0 && units * 2 >= words.len() && !words.iter().any(|cell| is_value(cell))
    }

    /// Whether the row at `place` is like those under it, so that the file has no header.
    pub fn is_like_data(&self, place: usize) -> bool {
        let (row, below) = (&self.rows[place], &self.rows[place + 1..]);
        let is_like = |(column, cell): (usize, &String)| {
            is_value(cell)
                || is_missing(cell)
                || below.iter().any(|row| row.cells.get(column) == Some(cell))
        };
        // pandas numbers the columns that have no names.
        let counts = row.cells.iter().filter(|cell| !cell.is_empty()).zip(0..);
        let is_numbering = row.cells.len() > 2
            && counts.into_iter().all(|(cell, count)| cell.parse() == Ok(count));
        row.cells.iter().any(|cell| is_value(cell))
            && row.cells.iter().enumerate().all(is_like)
            && !is_numbering
    }
}

/// Campbell's loggers describe themselves in a line that starts with `TOA5`.
pub(super) fn is_comment(row: &SampleRow) -> bool {
    row.cells[0] == "TOA5"
        || row.cells[0].starts_with('#') && row.cells[0] != "#" && !is_missing(&row.cells[0])
}

fn distinct_names(row: &SampleRow) -> usize {
    row.cells.iter().filter(|cell| !cell.is_empty()).collect::<BTreeSet<_>>().len()
}

pub(super) fn count_values_and_words<'a>(cells: impl Iterator<Item = &'a str>) -> (usize, usize) {
    cells.filter(|cell| !is_missing(cell)).fold((0, 0), |(values, words), cell| {
        if is_value(cell) { (values + 1, words) } else { (values, words + 1) }
    })
}
