//! What the gateway hands its store.

use std::ops::Range;

use fogline_core::Key;

use crate::labels::{Action, Outcome};
use crate::monitor::RollupRow;
use crate::task::DecisionStatus;

/// What a decision or a label counts as.
const ROW_BYTES: usize = 128;

/// One transaction.
#[derive(Debug, Default)]
pub struct Batch {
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
}

#[derive(Clone, Debug)]
pub struct LabelRow {
    pub task: String,
    /// When it came.
    pub unix_us: u64,
    /// The sites that it is for, where those decide for themselves. None stand for all.
    pub sites: Vec<String>,
    pub keys: Range<Key>,
    /// The time from one key to the next, or 0 if they are ids.
    pub key_us: u64,
    pub action: Action,
    pub class: Option<String>,
    pub outcome: Outcome,
}

impl LabelRow {
    pub fn id(&self) -> Option<u64> {
        (self.key_us == 0).then_some(self.keys.start.0)
    }

    pub fn during_us(&self) -> Range<u64> {
        self.keys.start.0.saturating_mul(self.key_us)..self.keys.end.0.saturating_mul(self.key_us)
    }

    /// Grows by a row that says the same of the keys that follow, and returns whether it did.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let goes_on = self.id().is_none()
            && self.keys.end == next.keys.start
            && (&self.sites, self.action, &self.class) == (&next.sites, next.action, &next.class);
        if goes_on {
            (self.keys.end, self.unix_us) = (next.keys.end, next.unix_us);
        }
        goes_on
    }
}

#[derive(Debug)]
pub struct SnapshotRow {
    pub task: String,
    pub unix_us: u64,
    pub state: Vec<u8>,
    /// Whether the stored records no longer lead here from the earlier snapshots, which must then go.
    pub is_break: bool,
}

/// A batch was not written, or not known to be.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct WriteError {
    pub cause: String,
    /// Whether what was written before is gone too.
    pub store_is_lost: bool,
}

impl Batch {
    pub(crate) fn bytes(&self) -> usize {
        self.records.iter().map(|row| row.steps.len()).sum::<usize>()
            + self.text_bytes
            + ROW_BYTES * (self.decisions.len() + self.labels.len() + self.rollups.len())
    }
}
