//! What the gateway hands its store.

use std::ops::BitOrAssign;

use fogline_core::Key;

use crate::history::ReadingsRow;
use crate::labels::LabelRow;
use crate::monitor::RollupRow;
use crate::task::DecisionStatus;

/// What a decision or a label counts as.
const ROW_BYTES: usize = 128;

/// One transaction.
#[derive(Debug, Default)]
pub struct Batch {
    /// Each after its task.
    pub readings: Vec<(String, ReadingsRow)>,
    pub records: Vec<RecordsRow>,
    pub decisions: Vec<DecisionRow>,
    /// Of the text that those carry.
    pub text_bytes: usize,
    pub labels: Vec<LabelRow>,
    pub rollups: Vec<RollupRow>,
    /// Each holds exactly the records and labels of this batch and those before it.
    pub snapshots: Vec<SnapshotRow>,
    /// What is older than this Unix time may be deleted.
    pub expired_us: Option<u64>,
}

#[derive(Debug)]
pub struct RecordsRow {
    pub task: String,
    pub unix_us: u64,
    /// Sealed [`Steps`](crate::task::Steps).
    pub steps: Vec<u8>,
}

#[derive(Debug)]
pub struct DecisionRow {
    pub task: String,
    /// `None` in a plain task.
    pub by: Option<String>,
    pub in_incident: Option<bool>,
    pub key: Key,
    /// The start of its slot.
    pub unix_us: u64,
    /// How much later the time is that its class is about.
    pub horizon_us: u64,
    pub class: Option<String>,
    pub confidence: f64,
    pub status: DecisionStatus,
    pub missing: Vec<String>,
    pub outcome: Option<&'static str>,
    pub text: Option<String>,
    pub is_late: bool,
}

#[derive(Debug)]
pub struct SnapshotRow {
    pub task: String,
    pub unix_us: u64,
    pub state: Vec<u8>,
    /// Whether the stored records no longer lead here from the earlier snapshots, which must then go.
    pub is_break: bool,
}

/// A batch was written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    /// The store has let go of unlabelled readings before this time.
    pub readings_from_us: u64,
}

/// A batch was not written, or not known to be.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct WriteError {
    pub cause: String,
    pub loss: StoreLoss,
}

/// What is gone of what was written before.
#[derive(Clone, Copy, Debug, Default)]
pub struct StoreLoss {
    /// Or the records that follow them.
    pub snapshots: bool,
    /// Some of them.
    pub labels: bool,
    /// All of them.
    pub readings: bool,
}

impl StoreLoss {
    pub const EVERYTHING: Self = Self { snapshots: true, labels: true, readings: true };
}

impl BitOrAssign for StoreLoss {
    fn bitor_assign(&mut self, other: Self) {
        self.snapshots |= other.snapshots;
        self.labels |= other.labels;
        self.readings |= other.readings;
    }
}

impl Batch {
    pub(crate) fn readings_bytes(&self) -> usize {
        self.readings.iter().map(|(_, row)| row.sealed.len()).sum()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.readings_bytes()
            + self.records.iter().map(|row| row.steps.len()).sum::<usize>()
            + self.text_bytes
            + ROW_BYTES * (self.decisions.len() + self.labels.len() + self.rollups.len())
    }
}
