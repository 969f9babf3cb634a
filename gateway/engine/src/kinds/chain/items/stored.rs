//! The stored form of a source's items.

use fogline_core::snapshot::{Restored, require};
use fogline_core::{Key, RestoreError};
use fogline_learn::stored::{Packed, Persistent, Table};
use fogline_learn::stored_row;
use serde::{Deserialize, Serialize};

use super::sample::LabelledItem;
use super::{ItemCounts, ItemHistory, ItemOutcome, ItemRecord, ItemResult};
use crate::kinds::chain::planner::ScoredItem;

#[derive(Serialize, Deserialize)]
pub struct StoredItemHistory<'a> {
    counts: StoredCounts,
    run: u16,
    next_serial: u32,
    recent: Table<'a, StoredItem<'a>>,
    labelled: Table<'a, StoredExample<'a>>,
    stage_labelled: Table<'a, StoredExample<'a>>,
    fully_scored: Table<'a, StoredExample<'a>>,
    /// Each open audit's key and outcome.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    audits: Vec<(u64, usize)>,
}

impl Persistent for ItemHistory {
    type Stored<'a> = StoredItemHistory<'a>;

    fn to_stored(&self) -> StoredItemHistory<'_> {
        let labelled = self.labelled.iter().map(|(key, item)| StoredExample {
            key: key.0,
            measured: item.measured,
            ..StoredExample::of(&item.example)
        });
        let stage_labelled = (self.stage_labelled.iter())
            .map(|(key, example)| StoredExample { key: key.0, ..StoredExample::of(example) });
        StoredItemHistory {
            counts: StoredCounts::of(self.counts),
            run: self.run,
            next_serial: self.next_serial,
            recent: Table::of(self.recent.iter().map(StoredItem::of)),
            labelled: Table::of(labelled),
            stage_labelled: Table::of(stage_labelled),
            fully_scored: Table::of(self.fully_scored.iter().map(StoredExample::of)),
            audits: (self.audits.iter())
                .filter_map(|(key, outcome)| {
                    Some((key.0, OUTCOMES.iter().position(|it| it == outcome)?))
                })
                .collect(),
        }
    }

    /// Its owner must then [check](Self::check) it against the settings.
    fn restore(&mut self, stored: StoredItemHistory<'_>) -> Restored {
        let labelled = stored.labelled.into_iter().map(|it| {
            let (key, measured) = (Key(it.key), it.measured);
            require(usize::from(measured) <= it.scores.len())
                .map(|()| (key, LabelledItem { example: it.restore(), measured }))
        });
        let stage_labelled = stored.stage_labelled.into_iter();
        *self = Self {
            counts: stored.counts.restore(),
            run: stored.run,
            next_serial: stored.next_serial,
            recent: stored.recent.into_iter().map(StoredItem::restore).collect::<Result<_, _>>()?,
            labelled: labelled.collect::<Result<_, _>>()?,
            stage_labelled: stage_labelled.map(|it| (Key(it.key), it.restore())).collect(),
            fully_scored: stored.fully_scored.into_iter().map(StoredExample::restore).collect(),
            audits: (stored.audits.into_iter())
                .map(|(key, index)| {
                    Ok((Key(key), *OUTCOMES.get(index).ok_or(RestoreError::Mismatch)?))
                })
                .collect::<Result<_, RestoreError>>()?,
            ..Self::default()
        };
        let open = self.recent.iter().filter(|(_, record)| record.result.is_none());
        self.open = open.map(|(key, _)| *key).collect();
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct StoredCounts {
    passed: u64,
    rejected: u64,
    late: u64,
    expired: u64,
    overflowed: u64,
    failed: u64,
    lost: u64,
    labelled: u64,
    true_passes: u64,
    false_passes: u64,
}

impl StoredCounts {
    fn of(counts: ItemCounts) -> Self {
        Self {
            passed: counts.passed,
            rejected: counts.rejected,
            late: counts.late,
            expired: counts.expired,
            overflowed: counts.overflowed,
            failed: counts.failed,
            lost: counts.lost,
            labelled: counts.labelled,
            true_passes: counts.true_passes,
            false_passes: counts.false_passes,
        }
    }

    fn restore(self) -> ItemCounts {
        ItemCounts {
            passed: self.passed,
            rejected: self.rejected,
            late: self.late,
            expired: self.expired,
            overflowed: self.overflowed,
            failed: self.failed,
            lost: self.lost,
            labelled: self.labelled,
            true_passes: self.true_passes,
            false_passes: self.false_passes,
        }
    }
}

/// An outcome is stored as its index here, so a new one goes last.
const OUTCOMES: [ItemOutcome; 7] = {
    use ItemOutcome::*;
    [Passed, Rejected, Late, Expired, Overflowed, Failed, Lost]
};

stored_row! {
    struct StoredItem<'a> {
        key: u64,
        /// `None` while the item is in the chain, and then the next three mean nothing.
        outcome: Option<usize>,
        sent: u8,
        scores: Packed<'a, f32>,
        audit: f32,
    }
}

impl<'a> StoredItem<'a> {
    fn of((key, record): (&Key, &'a ItemRecord)) -> Self {
        let result = record.result.as_ref();
        Self {
            key: key.0,
            outcome: result.and_then(|it| OUTCOMES.iter().position(|known| *known == it.outcome)),
            sent: result.map_or(0, |it| it.sent),
            scores: Packed::of(result.map_or(&[], |it| &it.scores)),
            audit: result.map_or(0.0, |it| it.audit),
        }
    }

    fn restore(self) -> Result<(Key, ItemRecord), RestoreError> {
        let Self { key, outcome, sent, scores, audit } = self;
        let outcome = outcome.map(|index| OUTCOMES.get(index).ok_or(RestoreError::Mismatch));
        let result = |&outcome| ItemResult { outcome, sent, scores: scores.into_vec(), audit };
        let record = ItemRecord { result: outcome.transpose()?.map(result) };
        Ok((Key(key), record))
    }
}

stored_row! {
    struct StoredExample<'a> {
        /// Unused in `fully_scored`.
        #[serde(default)]
        key: u64,
        scores: Packed<'a, f32>,
        sent: u8,
        audit: f32,
        label: Option<bool>,
        stage_labels: Vec<Option<bool>>,
        /// Used only in `labelled`.
        #[serde(default)]
        measured: u8,
    }
}

impl<'a> StoredExample<'a> {
    fn of(example: &'a ScoredItem) -> Self {
        Self {
            key: 0,
            scores: Packed::of(&example.scores),
            sent: example.sent,
            audit: example.audit,
            label: example.label,
            stage_labels: example.truths.clone(),
            measured: 0,
        }
    }

    fn restore(self) -> ScoredItem {
        let Self { scores, sent, audit, label, stage_labels, .. } = self;
        ScoredItem { scores: scores.into_vec(), sent, audit, label, truths: stage_labels }
    }
}
