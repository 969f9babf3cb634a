//! The past records that can still be labelled. It is the gateway's label ledger too: a record
//! keeps its first label, so that nothing is learned twice.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::internal::{Class, Stored};
use fogline_core::{Key, stored};

use crate::engine::Outcome;

pub(super) trait Keepable: Stored + Default {}

impl<T: Stored + Default> Keepable for T {}

/// What is kept of a decision until its label comes.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Decided<Memo> {
    pub memo: Memo,
    /// The sites that it was made without.
    pub absent: Vec<usize>,
}

stored!(Decided<Memo: Keepable> { memo, absent });

/// A record whose reports came after an outage has had no decision.
#[derive(Default)]
struct Entry<Memo> {
    decided: Option<Decided<Memo>>,
    label: Option<Class>,
}

stored!(Entry<Memo: Keepable> { decided, label });

pub(super) struct History<Memo> {
    capacity: usize,
    entries: BTreeMap<Key, Entry<Memo>>,
    /// The newest record that was let go.
    expired_through: Option<Key>,
}

stored!(History<Memo: Keepable> { entries, expired_through });

impl<Memo> History<Memo> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: BTreeMap::new(), expired_through: None }
    }

    /// Adds a record, unless it is there already or has expired.
    pub fn push(&mut self, key: Key, decided: Option<Decided<Memo>>) {
        if Some(key) > self.expired_through {
            self.entries.entry(key).or_insert(Entry { decided, label: None });
        }
        while self.entries.len() > self.capacity {
            self.expired_through = self.entries.pop_first().map(|(key, _)| key);
        }
    }

    pub fn expired_through(&self) -> Option<Key> {
        self.expired_through
    }

    /// Books a record's first label, and returns what was kept of its decision.
    pub fn label(&mut self, key: Key, class: Class) -> Result<Option<Decided<Memo>>, Outcome> {
        let Some(entry) = self.entries.get_mut(&key) else { return Err(self.absence(key)) };
        if let Some(first) = entry.label {
            return Err(Outcome::of_repeat(first, class));
        }
        entry.label = Some(class);
        Ok(entry.decided.take())
    }

    /// Why there is no record with this key.
    pub fn absence(&self, key: Key) -> Outcome {
        if Some(key) <= self.expired_through { Outcome::Expired } else { Outcome::Unknown }
    }

    pub fn keys_in(&self, range: Range<Key>) -> Vec<Key> {
        self.entries.range(range).map(|(key, _)| *key).collect()
    }

    /// Forgets the records from `key` on, which the clock is about to pass through again.
    pub fn forget_from(&mut self, key: Key) {
        self.entries.split_off(&key);
        self.expired_through.take_if(|through| *through >= key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_label_has_an_outcome_and_only_the_first_trains() {
        let mut history = History::new(2);
        (1..=3).for_each(|key| {
            history.push(Key(key), Some(Decided { memo: key, absent: Vec::new() }))
        });
        let mut label =
            |key, class| history.label(Key(key), Class(class)).map(|decided| decided.unwrap().memo);
        assert_eq!(
            [label(2, 0), label(2, 0), label(2, 1)],
            [Ok(2), Err(Outcome::Duplicate), Err(Outcome::Conflict)]
        );
        assert_eq!([label(1, 0), label(4, 0)], [Err(Outcome::Expired), Err(Outcome::Unknown)]);
    }

    #[test]
    fn a_record_that_is_heard_of_again_neither_loses_its_label_nor_comes_back() {
        let mut history = History::<()>::new(1);
        history.push(Key(1), None);
        history.label(Key(1), Class(0)).unwrap();
        history.push(Key(1), None);
        assert_eq!(history.label(Key(1), Class(0)), Err(Outcome::Duplicate));
        [2, 1].into_iter().for_each(|key| history.push(Key(key), None));
        assert_eq!(history.label(Key(1), Class(0)), Err(Outcome::Expired));
    }
}
