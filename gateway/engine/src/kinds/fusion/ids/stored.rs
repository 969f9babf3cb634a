//! The stored form of a room whose records have ids.

use fogline_core::Key;
use fogline_core::snapshot::{Restored, require};
use fogline_learn::stored::{Count, Packed, Persistent, Table};
use fogline_learn::stored_row;
use serde::{Deserialize, Serialize};

use super::IdRoom;
use super::parts::{Part, Parts};
use crate::scores::Prediction;

#[derive(Serialize, Deserialize)]
pub struct StoredIdRoom<'a> {
    parts: Table<'a, StoredPart<'a>>,
    absent: Vec<usize>,
    reconnect_by_us: Option<Count>,
    is_paused: bool,
    last_at_us: Count,
}

impl Persistent for IdRoom {
    type Stored<'a> = StoredIdRoom<'a>;

    fn to_stored(&self) -> StoredIdRoom<'_> {
        StoredIdRoom {
            parts: Table::of(self.parts.queue.iter().map(StoredPart::of)),
            absent: self.absent.clone(),
            reconnect_by_us: self.reconnect_by_us.map(Count),
            is_paused: self.is_paused,
            last_at_us: Count(self.last_at_us),
        }
    }

    fn restore(&mut self, stored: StoredIdRoom<'_>) -> Restored {
        self.parts = Parts::default();
        for part in stored.parts.into_iter().map(StoredPart::restore) {
            let width = if part.deadline_us.is_some() { self.features.len() } else { 0 };
            require(part.readings.len() == width && part.is_reported.len() == self.columns.len())?;
            self.parts.push(part);
        }
        self.absent = stored.absent;
        self.reconnect_by_us = stored.reconnect_by_us.map(|at_us| at_us.0);
        self.is_paused = stored.is_paused;
        self.last_at_us = stored.last_at_us.0;
        self.reopen();
        Ok(())
    }
}

stored_row! {
    struct StoredPart<'a> {
        id: u64,
        slot: u64,
        at_us: Count,
        deadline_us: Option<Count>,
        /// Empty once it is decided, and the history has them.
        readings: Packed<'a, f32>,
        is_reported: Vec<bool>,
        prediction: Option<u32>,
    }
}

impl<'a> StoredPart<'a> {
    fn of(part: &'a Part) -> Self {
        Self {
            id: part.id.0,
            slot: part.slot.0,
            at_us: Count(part.at_us),
            deadline_us: part.deadline_us.map(Count),
            readings: Packed::of_readings(if part.deadline_us.is_some() {
                &part.readings
            } else {
                &[]
            }),
            is_reported: part.is_reported.clone(),
            prediction: part.prediction.map(Prediction::to_bits),
        }
    }

    fn restore(self) -> Part {
        Part {
            id: Key(self.id),
            slot: Key(self.slot),
            at_us: self.at_us.0,
            deadline_us: self.deadline_us.map(|at_us| at_us.0),
            readings: self.readings.into_readings(),
            is_reported: self.is_reported,
            opinions: Vec::new(),
            prediction: self.prediction.map(Prediction::from_bits),
        }
    }
}
