//! A room's parts, in the order in which they were first reported.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use fogline_core::{Key, Reading};

use crate::scores::Prediction;

#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    pub id: Key,
    /// The slot of its first report.
    pub slot: Key,
    /// Its time in the history: a microsecond of its own, in or after that slot.
    pub at_us: u64,
    /// The Unix time by which it is decided. `None` once it is.
    pub deadline_us: Option<u64>,
    /// Every site's, one site after another. Empty once only the history has them.
    pub readings: Vec<Reading>,
    /// By site.
    pub is_reported: Vec<bool>,
    /// The experts', when it was decided.
    pub opinions: Vec<f32>,
    /// `None` until it is decided.
    pub prediction: Option<Prediction>,
}

/// Each has a *serial*, which counts up. Serials are not stored, and mean nothing after a restore.
#[derive(Default)]
pub(super) struct Parts {
    pub(super) queue: VecDeque<Part>,
    first_serial: usize,
    /// The latest part with each id.
    serials: BTreeMap<Key, usize>,
    by_time: BTreeMap<u64, usize>,
}

impl Parts {
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Part)> {
        (self.first_serial..).zip(&self.queue)
    }

    pub fn within(&self, during_us: Range<u64>) -> impl DoubleEndedIterator<Item = &Part> {
        let during_us = during_us.start..during_us.end.max(during_us.start);
        self.by_time.range(during_us).filter_map(|(_, serial)| self.get(*serial))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Part> {
        self.queue.iter_mut()
    }

    pub fn first_serial(&self) -> usize {
        self.first_serial
    }

    pub fn find(&self, id: Key) -> Option<usize> {
        self.serials.get(&id).copied()
    }

    pub fn get(&self, serial: usize) -> Option<&Part> {
        self.queue.get(serial.checked_sub(self.first_serial)?)
    }

    pub fn get_mut(&mut self, serial: usize) -> Option<&mut Part> {
        self.queue.get_mut(serial.checked_sub(self.first_serial)?)
    }

    pub fn push(&mut self, part: Part) -> usize {
        let serial = self.first_serial + self.queue.len();
        self.serials.insert(part.id, serial);
        self.by_time.insert(part.at_us, serial);
        self.queue.push_back(part);
        serial
    }

    /// Lets go of the oldest parts beyond `most`, as far as they are decided.
    pub fn trim(&mut self, most: usize) {
        while self.queue.len() > most
            && let Some(part) = self.queue.pop_front_if(|part| part.deadline_us.is_none())
        {
            if self.find(part.id) == Some(self.first_serial) {
                self.serials.remove(&part.id);
            }
            self.by_time.remove(&part.at_us);
            self.first_serial += 1;
        }
    }
}
