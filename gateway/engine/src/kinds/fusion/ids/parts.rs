//! A room's parts, in the order in which they were first reported.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use fogline_core::{Key, Reading};

use crate::labels::Mark;
use crate::scores::Prediction;

#[derive(Clone, Debug, Default)]
pub(crate) struct Part {
    pub id: Key,
    /// The slot of its first report.
    pub slot: Key,
    /// The Unix time by which it is decided. `None` once it is.
    pub deadline_us: Option<u64>,
    /// Every site's, one site after another.
    pub readings: Vec<Reading>,
    /// By site.
    pub is_reported: Vec<bool>,
    /// The experts', when it was decided.
    pub opinions: Vec<f32>,
    pub mark: Mark,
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
}

impl Parts {
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Part)> {
        (self.first_serial..).zip(&self.queue)
    }

    /// Slots rise with the serials, but for a part whose first report was held up.
    pub fn newest_first(&self, slots: Range<Key>) -> impl Iterator<Item = &Part> {
        let [first, end] = [slots.start, slots.end]
            .map(|slot| self.queue.partition_point(|part| part.slot < slot));
        self.queue.range(first.min(end)..end).rev()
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
            self.first_serial += 1;
        }
    }
}
