//! What each column holds, from one pass over every row.

use std::collections::BTreeMap;

use fogline_core::Reading;
use fogline_host::failure::Failure;
use fogline_host::recording::{Column, Layout, Recording, RecordingError, Row, word_reading};
use fogline_host::settings::MAX_TEXT_BYTES;
use fogline_host::wording::quoted;

use super::InitRequest;
use super::time::TimeSteps;

/// Enough for the most classes, each in two spellings.
const MAX_SPELLINGS: usize = 512;
/// For all columns together, so that a wide table needs little memory. A named label is exempt.
const MAX_SPELLINGS_IN_ALL: usize = 1 << 18;
/// A column with more different words, or with fewer rows for each, is free text.
const MAX_STATES: usize = 64;
const LEAST_ROWS_A_STATE: u64 = 5;
const MAX_SAMPLED_ROWS: usize = 4_096;
const MAX_SAMPLED_CELLS: usize = 1 << 22;

#[derive(Default)]
pub(super) struct ColumnProfile {
    pub name: String,
    pub is_time: bool,
    /// Why its name does not find it in every file.
    pub unreachable: Option<String>,
    /// How many cells are numbers, and how many are neither that nor missing.
    pub numbers: u64,
    pub texts: u64,
    /// How many of those texts can be states.
    pub words: u64,
    /// Whether any number is neither 0 nor 1.
    pub has_quantities: bool,
    /// Of the same rows in every column, spread over the recording.
    pub sample: Vec<Reading>,
    pub first_text: Option<RecordingError>,
    pub first_ambiguity: Option<RecordingError>,
    pub varies: bool,
    pub has_fractions: bool,
    /// How many numbers are above the one before, and how many by just one.
    pub rises: u64,
    pub rises_by_one: u64,
    /// The rows that have each text. `None` if they are too many or too long to be classes.
    pub spellings: Option<BTreeMap<String, u64>>,
    most_spellings: usize,
    last: Option<f64>,
}

impl ColumnProfile {
    /// Whether its cells are a few states that recur, such as `home` and `away`.
    pub fn has_states(&self) -> bool {
        let states = self.spellings.as_ref().map_or(0, BTreeMap::len);
        (self.words, self.has_quantities) == (self.texts.max(2), false)
            && (2..=MAX_STATES).contains(&states)
            && LEAST_ROWS_A_STATE * states as u64 <= self.words + self.numbers
    }

    fn add(
        &mut self,
        row: Row<'_>,
        column: Column,
        is_sampled: bool,
    ) -> Result<(), RecordingError> {
        let number = row.number(column).ok().flatten();
        let text = number.as_deref().unwrap_or(row.text(column)?);
        if !row.is_missing(column) || text.eq_ignore_ascii_case("none") {
            self.add_spelling(text);
        }
        let reading = row.reading(column);
        if is_sampled {
            let as_word = || word_reading(text).unwrap_or_default();
            self.sample.push(reading.as_ref().copied().unwrap_or_else(|_| as_word()));
        }
        match reading.map(Reading::get) {
            Ok(None) => {}
            // A reading has too few digits to tell large counts apart.
            Ok(Some(value)) => self.add_number(text.parse().unwrap_or(value.into())),
            Err(error) if error.is_ambiguity() => _ = self.first_ambiguity.get_or_insert(error),
            Err(error) => {
                self.texts += 1;
                self.words += u64::from(self.spellings.is_some() && word_reading(text).is_some());
                self.first_text.get_or_insert(error);
            }
        }
        Ok(())
    }

    fn add_spelling(&mut self, text: &str) {
        let Some(spellings) = &mut self.spellings else { return };
        if let Some(rows) = spellings.get_mut(text) {
            *rows += 1;
        } else if spellings.len() < self.most_spellings && text.len() <= MAX_TEXT_BYTES {
            spellings.insert(text.to_owned(), 1);
        } else {
            self.spellings = None;
        }
    }

    fn add_number(&mut self, value: f64) {
        self.numbers += 1;
        self.has_quantities |= value != 0.0 && value != 1.0;
        self.has_fractions |= value.fract() != 0.0;
        if let Some(last) = self.last.replace(value) {
            self.varies |= value != last;
            self.rises += u64::from(value > last);
            self.rises_by_one += u64::from(value == last + 1.0);
        }
    }
}

#[derive(Default)]
pub(super) struct RecordingProfile {
    /// Those of the first file, in its order.
    pub columns: Vec<ColumnProfile>,
    pub rows: u64,
    pub steps: TimeSteps,
    /// A warning for each file that has damaged lines.
    pub passed_over: Vec<String>,
    /// One row in two to this power is in the samples.
    sample_halvings: u32,
}

impl RecordingProfile {
    pub fn read(request: &InitRequest, layout: &Layout, time: &[String]) -> Result<Self, Failure> {
        let mut profile = Self::default();
        for path in &request.recordings {
            let mut recording = Recording::open_with(path, layout)?;
            let time = time_columns(&recording, time)?;
            if profile.columns.is_empty() {
                profile.columns = blank_columns(&recording, &time, request.label.as_deref());
            }
            profile.add(&mut recording, &time, request)?;
            profile.passed_over.extend(recording.passed_over());
        }
        Ok(profile)
    }

    fn add(
        &mut self,
        recording: &mut Recording,
        time: &[Column],
        request: &InitRequest,
    ) -> Result<(), Failure> {
        let (most_sampled, mut found) = (MAX_SAMPLED_CELLS / self.columns.len().max(1), Vec::new());
        for profile in self.columns.iter_mut().filter(|column| !column.is_time) {
            match recording.column(&profile.name) {
                Ok(column) => found.push((column, profile)),
                Err(cause) => {
                    _ = profile.unreachable.get_or_insert(format!("it has a name {cause}"))
                }
            }
        }
        let (zone, rows_before) = (request.zone(), self.rows);
        while let Some(row) = recording.next_row()? {
            if self.rows >> self.sample_halvings >= most_sampled.min(MAX_SAMPLED_ROWS) as u64 {
                self.sample_halvings += 1;
                for (_, ColumnProfile { sample, .. }) in &mut found {
                    *sample = sample.iter().copied().step_by(2).collect();
                }
            }
            let is_sampled = self.rows.is_multiple_of(1 << self.sample_halvings);
            self.rows += 1;
            if let Some(&date) = time.first().filter(|date| !row.is_missing(**date)) {
                self.steps.add(row.unix_us_at(date, time.get(1).copied(), &zone)?);
            }
            found
                .iter_mut()
                .try_for_each(|(column, profile)| profile.add(row, *column, is_sampled))?;
        }
        if self.rows == rows_before { Err(recording.no_rows().into()) } else { Ok(()) }
    }
}

fn time_columns(recording: &Recording, names: &[String]) -> Result<Vec<Column>, Failure> {
    if let Some(column) = recording.resampled_time() {
        return Ok(vec![column]);
    }
    let find = |name: &String| {
        let absent = |cause| Failure::BadInput(format!("the time is in {}, {cause}", quoted(name)));
        recording.column(name).map_err(absent)
    };
    names.iter().map(find).collect()
}

fn blank_columns(
    recording: &Recording,
    time: &[Column],
    label: Option<&str>,
) -> Vec<ColumnProfile> {
    let label = label.and_then(|name| recording.column(name).ok());
    let share = MAX_SPELLINGS.min(MAX_SPELLINGS_IN_ALL / recording.columns().count().max(1));
    let blank = |column| ColumnProfile {
        name: recording.name(column).to_owned(),
        is_time: time.contains(&column),
        spellings: Some(BTreeMap::new()),
        most_spellings: if label == Some(column) { MAX_SPELLINGS } else { share },
        ..ColumnProfile::default()
    };
    recording.columns().map(blank).collect()
}
