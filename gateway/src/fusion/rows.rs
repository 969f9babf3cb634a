//! Recordings as a fusion task reads them: a row is a record.

use std::path::PathBuf;

use fogline_agent::internal::{Column, Failure, Recording, RecordingError, Row, quoted};
use fogline_core::internal::{Class, SECOND_US};
use fogline_core::{Key, Reading};

use super::FusionSettings;
use crate::deployment::Origin;

/// Rows without a date are played from 2020-01-01, so that their keys weigh what real ones do.
const UNDATED_START_US: u64 = 1_577_836_800 * SECOND_US;
/// A time before 1980 is taken for one that counts from the start of the recording.
const FIRST_DATE_US: u64 = 315_532_800 * SECOND_US;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub key: Key,
    /// In the order of [`FusionSettings::features`].
    pub readings: Vec<Reading>,
    pub label: Option<Class>,
}

struct Table {
    recording: Recording,
    features: Vec<Column>,
    label: Option<Column>,
    time: Option<Column>,
    has_rows: bool,
}

/// The records of some recordings, one file after another.
pub(crate) struct Records<'a> {
    settings: &'a FusionSettings,
    period_us: u64,
    paths: &'a [PathBuf],
    table: Option<Table>,
    previous: Option<Key>,
    finished_bytes: u64,
}

impl<'a> Records<'a> {
    pub fn new(settings: &'a FusionSettings, period_us: u64, paths: &'a [PathBuf]) -> Self {
        Self { settings, period_us, paths, table: None, previous: None, finished_bytes: 0 }
    }

    /// How much of the files has been read.
    pub fn bytes_read(&self) -> u64 {
        self.finished_bytes + self.table.as_ref().map_or(0, |table| table.recording.bytes_read())
    }

    pub fn read(&mut self) -> Result<Option<Record>, Failure> {
        loop {
            if let Some(Table { recording, features, label, time, has_rows }) = &mut self.table {
                if let Some(row) = recording.next_row()? {
                    *has_rows = true;
                    let unix_us = time
                        .filter(|&time| !row.is_missing(time))
                        .map(|time| row.unix_us(time))
                        .transpose()?;
                    let key =
                        *self.previous.insert(key_after(self.previous, unix_us, self.period_us));
                    let readings = features
                        .iter()
                        .map(|&column| row.reading(column))
                        .collect::<Result<_, _>>()?;
                    let label =
                        label.map_or(Ok(None), |column| read_label(self.settings, row, column))?;
                    return Ok(Some(Record { key, readings, label }));
                }
                if !*has_rows {
                    return Err(recording.no_rows().into());
                }
                self.finished_bytes = self.bytes_read();
                self.table = None;
            }
            let Some(path) = self.paths.split_off_first() else { return Ok(None) };
            self.table = Some(Table::new(Recording::open(path)?, self.settings)?);
        }
    }
}

impl Table {
    fn new(recording: Recording, settings: &FusionSettings) -> Result<Self, Failure> {
        let find = |origin: &Origin, wants: &str, name: &str| {
            recording
                .column(name)
                .map_err(|cause| origin.error(format!("{wants} {}, {cause}", quoted(name))))
        };
        let features = settings.sites.iter().flat_map(|site| {
            let wants = format!("site {} reads", quoted(&site.name));
            site.features.iter().map(move |feature| find(&site.origin, &wants, feature))
        });
        let features = features.collect::<Result<_, _>>()?;
        let [label, time] = [("`label` is", &settings.label), ("`time` is", &settings.time)].map(
            |(wants, column)| {
                column.as_ref().map(|column| find(&column.origin, wants, &column.name)).transpose()
            },
        );
        Ok(Self { features, label: label?, time: time?, recording, has_rows: false })
    }
}

/// Loggers jitter, so a row takes the nearest slot that is still free, and none is merged or dropped.
fn key_after(previous: Option<Key>, unix_us: Option<u64>, period_us: u64) -> Key {
    let nearest = |unix_us: u64| Key((unix_us + period_us / 2) / period_us);
    let slot = match unix_us.unwrap_or(0) {
        elapsed_us @ ..FIRST_DATE_US => Key(nearest(UNDATED_START_US).0 + nearest(elapsed_us).0),
        unix_us => nearest(unix_us),
    };
    match (previous, unix_us) {
        (None, _) => slot,
        (Some(previous), None) => previous.next(),
        (Some(previous), Some(_)) => slot.max(previous.next()),
    }
}

fn read_label(
    settings: &FusionSettings,
    row: Row<'_>,
    column: Column,
) -> Result<Option<Class>, RecordingError> {
    let text = row.text(column)?;
    // A class may be called "none", so classes come first.
    match settings.classes.find(text) {
        None if !row.is_missing(column) => Err(row.error(column, settings.classes.complaint(text))),
        class => Ok(class),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE_US: u64 = 60 * SECOND_US;

    fn keys(times_s: &[Option<u64>]) -> Vec<u64> {
        let step = |previous: &mut Option<Key>, time_s: &Option<u64>| {
            Some(
                previous
                    .insert(key_after(
                        *previous,
                        time_s.map(|time_s| time_s * SECOND_US),
                        MINUTE_US,
                    ))
                    .0,
            )
        };
        times_s.iter().scan(None, step).collect()
    }

    #[test]
    fn jitter_repeats_and_steps_back_merge_no_rows_and_gaps_stay() {
        let start = 30_000_000;
        let times = [0, 59, 121, 121, 10, 600].map(|offset_s| Some(start * 60 + offset_s));
        assert_eq!(keys(&times), [0, 1, 2, 3, 4, 10].map(|slot| start + slot));
    }

    #[test]
    fn rows_without_a_date_count_from_the_same_start() {
        let start = UNDATED_START_US / MINUTE_US;
        assert_eq!(keys(&[None, None, None]), [start, start + 1, start + 2]);
        assert_eq!(keys(&[Some(0), None, Some(300)]), [start, start + 1, start + 5]);
    }
}
