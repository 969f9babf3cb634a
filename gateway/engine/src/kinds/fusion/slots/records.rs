//! The past records that can still be labelled. A record also
//! keeps its [`Mark`], so that nothing is learned twice.

use std::ops::Range;

use fogline_core::{Key, stored};

use super::packed::{Packable, PackedMap};
use crate::labels::{Mark, Outcome};
use crate::scores::Prediction;

const NEVER: Key = Key(u64::MAX);

/// What is kept of a record until its label comes.
#[derive(Debug, Default, PartialEq)]
pub struct KeptRecord<Memo> {
    pub memo: Memo,
    /// The sites that it was decided without, in rising order. `None` if it was never decided, as
    /// in an outage.
    pub absent: Option<Vec<usize>>,
    /// `None` likewise.
    pub prediction: Option<Prediction>,
    pub mark: Mark,
}

stored!(KeptRecord<Memo: Packable> { memo, absent, prediction, mark });

impl<Memo> KeptRecord<Memo> {
    pub fn was_present(&self, site: usize) -> bool {
        self.absent.as_ref().is_some_and(|absent| absent.binary_search(&site).is_err())
    }
}

pub struct RecordWindow<Memo> {
    capacity: usize,
    pub(super) records: PackedMap<KeptRecord<Memo>>,
    /// Those that lie in the future since the clock went back. It may have been wrong to.
    pub(super) future: PackedMap<KeptRecord<Memo>>,
    /// The newest record that was let go.
    pub(super) expired_through: Option<Key>,
}

impl<Memo: Packable> RecordWindow<Memo> {
    pub fn new(capacity: usize) -> Self {
        let [records, future] = Default::default();
        Self { capacity, records, future, expired_through: None }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Adds a record, unless it is there already or has expired. A slot that the clock passes
    /// through again keeps the label that it had.
    pub fn push(&mut self, key: Key, mut kept: KeptRecord<Memo>) {
        if Some(key) > self.expired_through && !self.records.contains(key) {
            if let Some(before) = self.future.get(key) {
                kept.mark = before.mark;
                self.future.remove(key);
            }
            self.records.insert(key, &kept);
        }
        self.trim();
    }

    fn trim(&mut self) {
        while self.records.len() > self.capacity
            && let Some(oldest) = self.records.first_key()
        {
            self.records.remove(oldest);
            self.expired_through = Some(oldest);
        }
        while self.future.len() > self.capacity
            && let Some(furthest) = self.future.last_key()
        {
            self.future.remove(furthest);
        }
    }

    pub fn first(&self) -> Option<Key> {
        self.records.first_key()
    }

    pub fn expired_through(&self) -> Option<Key> {
        self.expired_through
    }

    pub fn get(&self, key: Key) -> Option<KeptRecord<Memo>> {
        self.records.get(key)
    }

    /// A record that is in the future, too.
    pub fn find(&self, key: Key) -> Option<KeptRecord<Memo>> {
        self.records.get(key).or_else(|| self.future.get(key))
    }

    pub fn is_future(&self, key: Key) -> bool {
        self.future.contains(key)
    }

    /// Replaces a record that was [found](Self::find).
    pub fn replace(&mut self, key: Key, kept: &KeptRecord<Memo>) {
        if self.is_future(key) { &mut self.future } else { &mut self.records }.insert(key, kept);
    }

    pub fn newest_first(&self, keys: Range<Key>) -> impl Iterator<Item = (Key, KeptRecord<Memo>)> {
        self.records.keys_in(keys).rev().filter_map(|key| Some((key, self.get(key)?)))
    }

    /// Why there is no record with this key.
    pub fn absence(&self, key: Key) -> Outcome {
        if Some(key) <= self.expired_through { Outcome::Expired } else { Outcome::Unknown }
    }

    /// Future records are among them, so that their labels can wait for the clock.
    pub fn keys_in(&self, range: Range<Key>) -> impl Iterator<Item = Key> {
        self.records.keys_in(range.clone()).chain(self.future.keys_in(range))
    }

    /// Every record, with its mark.
    pub fn marks(&self) -> impl Iterator<Item = (Key, Mark)> {
        let keys = self.records.keys().chain(self.future.keys());
        keys.filter_map(|key| Some((key, self.find(key)?.mark)))
    }

    /// Sets aside the records from `next` on, and takes back those before it.
    pub fn go_to(&mut self, next: Key) {
        self.future.move_range(Key(0)..next, &mut self.records);
        self.records.move_range(next..NEVER, &mut self.future);
        self.expired_through.take_if(|through| *through >= next);
        self.trim();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::labels::{Action, Claim};

    fn history(capacity: usize, keys: Range<u64>) -> RecordWindow<u64> {
        let mut history = RecordWindow::new(capacity);
        keys.for_each(|key| {
            history.push(Key(key), KeptRecord { memo: key, ..KeptRecord::default() })
        });
        history
    }

    fn train(history: &mut RecordWindow<u64>, key: u64) -> Option<u64> {
        let mut kept = history.get(Key(key))?;
        let (_, new_class) = kept.mark.settle(Claim::of(Action::Label, 0), 1);
        history.replace(Key(key), &kept);
        new_class.map(|_| kept.memo)
    }

    #[test]
    fn only_the_first_label_of_a_record_in_the_window_trains() {
        let mut history = history(2, 1..4);
        assert_eq!([2, 2, 1, 4].map(|key| train(&mut history, key)), [Some(2), None, None, None]);
        assert_eq!(
            [1, 4].map(|key| history.absence(Key(key))),
            [Outcome::Expired, Outcome::Unknown]
        );
    }

    #[test]
    fn a_record_that_is_heard_of_again_neither_loses_its_label_nor_comes_back() {
        let mut history = history(2, 1..4);
        train(&mut history, 2);
        (1..4).for_each(|key| history.push(Key(key), KeptRecord::default()));
        assert_eq!([1, 2, 3].map(|key| train(&mut history, key)), [None, None, Some(3)]);
    }

    #[test]
    fn a_spell_in_1970_loses_nothing_and_a_repeated_hour_trains_nothing_twice() {
        let mut history = history(10, 100..104);
        train(&mut history, 103);
        history.go_to(Key(0));
        history.push(Key(0), KeptRecord::default());
        history.go_to(Key(102));
        (102..104).for_each(|key| {
            history.push(Key(key), KeptRecord { memo: 0, ..KeptRecord::default() })
        });
        assert_eq!([101, 102, 103].map(|key| train(&mut history, key)), [Some(101), Some(0), None]);
    }
}
