//! Labelled records that the history has no readings of: those of a replay, or of a model that has lost its
//! history. Every model that is derived later starts from them.

use fogline_core::learn::Class;
use fogline_core::snapshot::Format;
use fogline_core::{Reading, RestoreError};
use fogline_learn::Position;
use fogline_learn::stored::{Packed, append_cbor};
use serde::{Deserialize, Serialize};

use super::readings::ReadingsRow;
use super::task_history::TaskHistory;

const EXAMPLES: Format = Format { name: "examples", version: 1 };

/// Oldest first.
#[derive(Serialize, Deserialize)]
pub struct Examples {
    /// The site and the feature of each column of a record.
    pub columns: Vec<(String, String)>,
    classes: Vec<String>,
    /// How far ahead of its record a class lies.
    pub horizon_us: u64,
    /// One record after another.
    readings: Packed<'static, f32>,
    /// Each record's place among the classes.
    labels: Packed<'static, u8>,
    /// Each record's [subject](Position::subject) and Unix time, or nothing if they are not known.
    #[serde(default)]
    origins: Vec<(u32, u64)>,
}

impl Examples {
    /// In place of a site, for the columns that the gateway derives from the clock.
    pub const CLOCK: &str = "";

    pub fn new<'a>(
        columns: Vec<(String, String)>,
        classes: Vec<String>,
        horizon_us: u64,
        records: impl Iterator<Item = (&'a [Reading], Class)>,
    ) -> Self {
        let (mut readings, mut labels) = (Vec::new(), Vec::new());
        for (record, label) in records {
            readings.extend(record.iter().copied().map(f32::from));
            labels.push(label.0);
        }
        Self {
            columns,
            classes,
            horizon_us,
            readings: readings.into(),
            labels: labels.into(),
            origins: Vec::new(),
        }
    }

    /// Notes where each record lay.
    pub fn at(self, positions: impl Iterator<Item = Position>, period_us: u64) -> Self {
        let origins = positions.map(|it| (it.subject, it.slot.saturating_mul(period_us))).collect();
        Self { origins, ..self }
    }

    /// Records of unknown times are taken to have followed one another.
    pub fn position(&self, record: usize, period_us: u64) -> Position {
        match self.origins.get(record) {
            Some(&(subject, unix_us)) => Position { subject, slot: unix_us / period_us },
            None => Position { subject: u32::MAX, slot: record as u64 },
        }
    }

    /// For records whose dates were made up, so that no model learns from their time of day.
    pub(crate) fn forget_clock(&mut self) {
        self.columns.iter_mut().filter(|(site, _)| site == Self::CLOCK).for_each(|it| it.1.clear());
    }

    pub(super) fn open(sealed: &[u8]) -> Result<Self, RestoreError> {
        serde_cbor::from_slice(EXAMPLES.open_body(sealed)?).map_err(|_| RestoreError::Mismatch)
    }

    /// Each record, with its class.
    pub fn iter(&self) -> impl Iterator<Item = (&[f32], &str)> {
        let records = self.readings.chunks_exact(self.columns.len().max(1)).zip(self.labels.iter());
        records
            .filter_map(|(record, label)| Some((record, &**self.classes.get(usize::from(*label))?)))
    }

    pub(crate) fn leave_out_newest(&mut self, records: usize) {
        let kept = self.labels.len().saturating_sub(records);
        self.readings = self.readings[..kept * self.columns.len()].to_vec().into();
        self.labels = self.labels[..kept].to_vec().into();
    }
}

impl TaskHistory {
    /// Whether there are some that have not been handed to the journal.
    pub(crate) fn has_new_examples(&self) -> bool {
        self.sealed.iter().any(|row| row.during_us.is_empty())
    }

    /// Each set comes after the subject that it is for.
    pub(crate) fn add_examples(&mut self, sets: Vec<(String, Examples)>) {
        for (subject, examples) in sets.into_iter().filter(|(_, it)| !it.labels.is_empty()) {
            self.subject_mut(&subject);
            let sealed = EXAMPLES.seal_body(0, |body| append_cbor(body, &examples)).into();
            self.sealed.push(ReadingsRow { subject, during_us: 0..0, sealed });
        }
    }
}
