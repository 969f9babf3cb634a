//! The stored form of a room whose records have ids.

use fogline_core::Key;
use fogline_core::snapshot::{Restored, require};
use fogline_learn::stored::{Count, Packed, Persistent, Table, overwrite};
use fogline_learn::{StoredEnsemble, stored_row};
use serde::{Deserialize, Serialize};

use super::parts::Parts;
use super::{IdRoom, Part};
use crate::labels::StoredMark;
use crate::scores::{StoredBaselines, StoredPrediction};

#[derive(Serialize, Deserialize)]
pub struct StoredIdRoom<'a> {
    ensemble: StoredEnsemble<'a>,
    labels_by_class: Vec<Count>,
    labels_learned: Count,
    parts: Table<'a, StoredPart<'a>>,
    absent: Vec<usize>,
    reconnect_by_us: Option<Count>,
    is_paused: bool,
    baselines: StoredBaselines,
}

impl Persistent for IdRoom {
    type Stored<'a> = StoredIdRoom<'a>;

    fn to_stored(&self) -> StoredIdRoom<'_> {
        StoredIdRoom {
            ensemble: self.ensemble.to_stored(),
            labels_by_class: self.labels_by_class.iter().copied().map(Count).collect(),
            labels_learned: Count(self.labels_learned),
            parts: Table::of(self.parts.queue.iter().map(StoredPart::of)),
            absent: self.absent.clone(),
            reconnect_by_us: self.reconnect_by_us.map(Count),
            is_paused: self.is_paused,
            baselines: self.baselines.to_stored(),
        }
    }

    fn restore(&mut self, stored: StoredIdRoom<'_>) -> Restored {
        self.ensemble.restore(stored.ensemble)?;
        overwrite(&mut self.labels_by_class, stored.labels_by_class.iter().map(|count| count.0))?;
        self.labels_learned = stored.labels_learned.0;
        self.parts = Parts::default();
        for part in stored.parts.into_iter().map(StoredPart::restore) {
            require(
                part.readings.len() == self.features.len()
                    && part.is_reported.len() == self.columns.len()
                    && part.mark.fits(self.labels_by_class.len()),
            )?;
            self.parts.push(part);
        }
        self.absent = stored.absent;
        self.reconnect_by_us = stored.reconnect_by_us.map(|at_us| at_us.0);
        self.is_paused = stored.is_paused;
        self.reopen();
        self.baselines.restore(stored.baselines)
    }
}

stored_row! {
    struct StoredPart<'a> {
        id: u64,
        slot: u64,
        deadline_us: Option<Count>,
        readings: Packed<'a, f32>,
        is_reported: Vec<bool>,
        opinions: Packed<'a, f32>,
        mark: StoredMark,
        prediction: Option<StoredPrediction>,
    }
}

impl<'a> StoredPart<'a> {
    fn of(part: &'a Part) -> Self {
        Self {
            id: part.id.0,
            slot: part.slot.0,
            deadline_us: part.deadline_us.map(Count),
            readings: Packed::of_readings(&part.readings),
            is_reported: part.is_reported.clone(),
            opinions: Packed::of(&part.opinions),
            mark: part.mark.into(),
            prediction: part.prediction.map(Into::into),
        }
    }

    fn restore(self) -> Part {
        Part {
            id: Key(self.id),
            slot: Key(self.slot),
            deadline_us: self.deadline_us.map(|at_us| at_us.0),
            readings: self.readings.into_readings(),
            is_reported: self.is_reported,
            opinions: self.opinions.into_vec(),
            mark: self.mark.into(),
            prediction: self.prediction.map(Into::into),
        }
    }
}
