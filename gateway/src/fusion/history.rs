//! The decided records that can still be labelled. It is the gateway's label ledger too: a record
//! gives up its memo to the first label, so that nothing is learned twice.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::internal::{Class, Stored};
use fogline_core::{Key, stored};

use crate::engine::Outcome;

/// Has a memo until it has a label.
#[derive(Default)]
struct Entry<Memo> {
    memo: Option<Memo>,
    label: Option<Class>,
}

pub(super) trait Keepable: Stored + Default {}

impl<T: Stored + Default> Keepable for T {}

stored!(Entry<Memo: Keepable> { memo, label });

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

    pub fn push(&mut self, key: Key, memo: Memo) {
        self.entries.insert(key, Entry { memo: Some(memo), label: None });
        while self.entries.len() > self.capacity {
            self.expired_through = self.entries.pop_first().map(|(key, _)| key);
        }
    }

    /// Books a label, and returns the memo to learn from if it is the record's first.
    pub fn label(&mut self, key: Key, class: Class) -> Result<Memo, Outcome> {
        let Some(entry) = self.entries.get_mut(&key) else { return Err(self.absence(key)) };
        let first = *entry.label.get_or_insert(class);
        entry.memo.take().ok_or(Outcome::of_repeat(first, class))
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
        [(5, 'a'), (6, 'b'), (8, 'c')]
            .into_iter()
            .for_each(|(key, memo)| history.push(Key(key), memo));
        let mut label = |key, class| history.label(Key(key), Class(class));
        assert_eq!(label(8, 1), Ok('c'));
        assert_eq!(label(6, 0), Ok('b'));
        assert_eq!(label(8, 1), Err(Outcome::Duplicate));
        assert_eq!(label(8, 0), Err(Outcome::Conflict));
        assert_eq!(label(5, 0), Err(Outcome::Expired));
        assert_eq!(label(7, 0), Err(Outcome::Unknown));
        assert_eq!(label(9, 0), Err(Outcome::Unknown));
    }
}
