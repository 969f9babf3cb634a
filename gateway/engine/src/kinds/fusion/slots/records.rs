//! A room's recent records, kept so that their labels can be learned without reading the store.

use std::ops::Range;

use fogline_core::learn::Class;
use fogline_core::{Key, stored};

use super::packed::{Packable, PackedMap};
use crate::scores::Prediction;

#[derive(Debug, Default, PartialEq)]
pub struct RecentRecord<Memo> {
    pub memo: Memo,
    /// The sites that it was decided without, in rising order.
    pub absent: Vec<usize>,
    pub prediction: Prediction,
    /// What it has taught a method that cannot relearn, and so takes no second label.
    pub taught: Option<Class>,
}

stored!(RecentRecord<Memo: Packable> { memo, absent, prediction, taught });

impl<Memo> RecentRecord<Memo> {
    pub fn was_present(&self, site: usize) -> bool {
        self.absent.binary_search(&site).is_err()
    }
}

pub struct RecentRecords<Memo> {
    pub(super) records: PackedMap<RecentRecord<Memo>>,
    /// The newest record that was let go.
    pub(super) expired_through: Option<Key>,
}

impl<Memo> Default for RecentRecords<Memo> {
    fn default() -> Self {
        Self { records: PackedMap::default(), expired_through: None }
    }
}

impl<Memo: Packable> RecentRecords<Memo> {
    /// Adds or replaces a record, unless it is older than those that have gone.
    pub fn insert(&mut self, key: Key, record: &RecentRecord<Memo>) {
        if Some(key) > self.expired_through {
            self.records.insert(key, record);
        }
    }

    pub fn trim(&mut self, capacity: usize) {
        while self.records.len() > capacity
            && let Some(oldest) = self.records.first_key()
        {
            self.records.remove(oldest);
            self.expired_through = Some(oldest);
        }
    }

    pub fn remove(&mut self, keys: Range<Key>) {
        self.expired_through.take_if(|through| *through >= keys.start);
        self.records.remove_range(keys);
    }

    pub fn get(&self, key: Key) -> Option<RecentRecord<Memo>> {
        self.records.get(key)
    }

    pub fn within(
        &self,
        keys: Range<Key>,
    ) -> impl DoubleEndedIterator<Item = (Key, RecentRecord<Memo>)> {
        self.records.keys_in(keys).filter_map(|key| Some((key, self.get(key)?)))
    }
}
