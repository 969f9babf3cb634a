//! The records that await labels.
//!
//! A record is removed when it is learned, so that a label trains at most once, however often it
//! arrives.

use super::reading::Reading;
use crate::snapshot::{Loader, Restored, Saver, Stored};
use crate::storage::{Buffer, Storage};
use crate::time::Key;

/// Marks a place whose record has been taken.
const TAKEN: Key = Key(u64::MAX);

/// A ring of the latest records. When it is full, the oldest is forgotten.
pub(crate) struct PendingRecords<S: Storage> {
    keys: S::Buffer<Key>,
    readings: S::Buffer<Reading>,
    width: usize,
    len: usize,
    next: usize,
    /// No record that is held has a higher key.
    highest: Option<Key>,
}

impl<S: Storage> PendingRecords<S> {
    pub fn new(storage: &mut S, records: usize, width: usize) -> Self {
        let readings = storage.take_buffer(records.saturating_mul(width));
        Self { keys: storage.take_buffer(records), readings, width, len: 0, next: 0, highest: None }
    }

    pub fn push(&mut self, key: Key, readings: &[Reading]) {
        if self.highest >= Some(key) {
            // The clock went back. Two records under one key would let a label train twice.
            self.keys[..self.len]
                .iter_mut()
                .filter(|held| **held >= key)
                .for_each(|held| *held = TAKEN);
        }
        self.highest = Some(key);
        if let Some(place) = self.claim(key) {
            place.copy_from_slice(readings);
        }
    }

    fn claim(&mut self, key: Key) -> Option<&mut [Reading]> {
        let place = self.next;
        let reached = self.keys.max_len().min(place + 1);
        self.keys.grow_to(reached);
        self.readings.grow_to(reached * self.width);
        *self.keys.get_mut(place)? = key;
        self.len = self.len.max(place + 1);
        self.next = if place + 1 == self.keys.max_len() { 0 } else { place + 1 };
        Some(&mut self.readings[place * self.width..][..self.width])
    }

    /// Takes in the records of another ring of the same width.
    pub fn inherit(&mut self, old: &Self) {
        old.places()
            .filter(|&place| old.keys[place] != TAKEN)
            .for_each(|place| self.push(old.keys[place], old.row(place)));
    }

    /// Gives each record a new key, or else forgets it.
    pub fn rekey(&mut self, new_key: impl Fn(Key) -> Option<Key>) {
        self.highest = None;
        for key in self.keys[..self.len].iter_mut().filter(|key| **key != TAKEN) {
            let new = new_key(*key);
            (*key, self.highest) = (new.unwrap_or(TAKEN), self.highest.max(new));
        }
        if self.highest.is_none() {
            (self.len, self.next) = (0, 0);
        }
    }

    fn place_of(&self, key: Key) -> Option<usize> {
        // Without gaps, a key says how far back its record is.
        #[cfg(feature = "heap")]
        if let Some(back) = self.highest.and_then(|highest| highest.0.checked_sub(key.0))
            && back < self.len as u64
        {
            let place = (self.next + self.len - 1 - back as usize) % self.len;
            if self.keys[place] == key && key != TAKEN {
                return Some(place);
            }
        }
        // Most labels are recent.
        self.places().rev().find(|&place| self.keys[place] == key && key != TAKEN)
    }

    pub fn get(&self, key: Key) -> Option<&[Reading]> {
        self.place_of(key).map(|place| self.row(place))
    }

    /// Removes a record and returns its readings.
    pub fn take(&mut self, key: Key) -> Option<&[Reading]> {
        let place = self.place_of(key)?;
        self.keys[place] = TAKEN;
        Some(self.row(place))
    }

    /// The places in use, oldest first.
    fn places(&self) -> impl DoubleEndedIterator<Item = usize> + use<S> {
        (self.next..self.len).chain(0..self.next)
    }

    fn row(&self, place: usize) -> &[Reading] {
        &self.readings[place * self.width..][..self.width]
    }
}

/// Only what still awaits a label is stored, with the count of taken places before each, so that
/// it expires when it would have.
impl<S: Storage> Stored for PendingRecords<S> {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self.places().filter(|&place| self.keys[place] != TAKEN).count());
        let mut taken = 0_usize;
        for place in self.places() {
            if self.keys[place] == TAKEN {
                taken += 1;
            } else {
                out.put(core::mem::take(&mut taken));
                self.keys[place].save(out);
                self.row(place).iter().for_each(|reading| reading.save(out));
            }
        }
        out.put(taken);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        (self.len, self.next, self.highest) = (0, 0, None);
        let records = from.count()?;
        for record in 0..=records {
            for _ in 0..from.get::<usize>()?.min(self.keys.max_len()) {
                self.claim(TAKEN);
            }
            if record < records {
                let (key, width) = (from.fresh()?, self.width);
                self.highest = self.highest.max(Some(key));
                let mut place = self.claim(key);
                for feature in 0..width {
                    let reading = from.fresh()?;
                    place.iter_mut().for_each(|place| place[feature] = reading);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::copy_by_snapshot;
    use crate::storage::Heap;

    fn row(key: u64) -> [Reading; 2] {
        [Reading::new(key as f32), Reading::MISSING]
    }

    fn holding(capacity: usize, keys: impl IntoIterator<Item = u64>) -> PendingRecords<Heap> {
        let mut pending = PendingRecords::new(&mut Heap, capacity, 2);
        keys.into_iter().for_each(|key| pending.push(Key(key), &row(key)));
        pending
    }

    #[test]
    fn a_record_is_given_once_in_any_order() {
        let mut pending = holding(4, [10, 11, 50]);
        for key in [11, 50, 10] {
            assert_eq!(pending.take(Key(key)), Some(&row(key)[..]));
            assert_eq!(pending.take(Key(key)), None);
        }
        assert_eq!(pending.take(TAKEN), None);
        assert_eq!(pending.take(Key(0)), None);
    }

    #[test]
    fn a_key_that_comes_round_again_is_still_given_once_even_after_a_restore() {
        let mut restored = holding(8, []);
        copy_by_snapshot(&holding(8, 1..=4), &mut restored).unwrap();
        for mut pending in [holding(8, 1..=4), restored] {
            [3, 4].into_iter().for_each(|key| pending.push(Key(key), &row(100 + key)));
            for (key, readings) in [(2, row(2)), (3, row(103)), (4, row(104))] {
                assert_eq!(pending.take(Key(key)), Some(&readings[..]));
                assert_eq!(pending.take(Key(key)), None);
            }
        }
    }

    #[test]
    fn the_oldest_record_makes_room() {
        let mut pending = holding(3, 1..=5);
        assert_eq!([2, 3, 5].map(|key| pending.take(Key(key)).is_some()), [false, true, true]);
        assert_eq!(holding(0, [1]).take(Key(1)), None);
    }

    #[test]
    fn a_restored_ring_forgets_in_the_same_order() {
        let mut saved = holding(4, 1..=6);
        saved.take(Key(4));
        saved.take(Key(6));
        let mut restored = holding(4, [99]);
        copy_by_snapshot(&saved, &mut restored).unwrap();
        restored.push(Key(7), &row(7));
        let kept: Vec<_> =
            (0..100).filter(|&key| restored.take(Key(key)) == Some(&row(key))).collect();
        assert_eq!(kept, [5, 7]);
    }
}
