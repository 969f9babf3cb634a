//! A value over time, kept as its last changes.

use std::collections::VecDeque;
use std::ops::Range;

use fogline_core::Key;

/// Before its oldest change it is the default, which stands for not known.
#[derive(Clone, Debug, Default)]
pub(super) struct Changes<T>(VecDeque<(Key, T)>);

impl<T: Copy + Default + PartialEq> Changes<T> {
    /// How many changes there are up to and in a slot.
    fn through(&self, key: Key) -> usize {
        self.0.partition_point(|(at, _)| *at <= key)
    }

    pub fn at(&self, key: Key) -> T {
        self.through(key).checked_sub(1).map_or_else(T::default, |last| self.0[last].1)
    }

    pub fn last(&self) -> T {
        self.0.back().map_or_else(T::default, |(_, value)| *value)
    }

    /// Whatever was taken to follow that slot is forgotten. Past `most` changes, the oldest goes.
    pub fn set(&mut self, key: Key, value: T, most: usize) {
        self.0.truncate(self.0.partition_point(|(at, _)| *at < key));
        if self.last() != value {
            if self.0.len() >= most {
                self.0.pop_front();
            }
            self.0.push_back((key, value));
        }
    }

    /// Cuts `keys` into stretches of one value.
    pub fn within(&self, keys: Range<Key>) -> impl DoubleEndedIterator<Item = (Range<Key>, T)> {
        let places = self.through(keys.start)..self.0.partition_point(|(at, _)| *at < keys.end) + 1;
        let stretch = move |next: usize| {
            let (start, value) =
                next.checked_sub(1).map_or((keys.start, T::default()), |it| self.0[it]);
            let end = self.0.get(next).map_or(keys.end, |(at, _)| *at);
            (start.max(keys.start)..end.min(keys.end), value)
        };
        places.map(stretch).filter(|(keys, _)| !keys.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stretches_cover_the_keys_and_what_was_let_go_is_not_known() {
        let mut changes = Changes::default();
        for (key, value) in [(2, 5), (4, 1), (5, 1), (6, 2), (9, 7), (8, 3)] {
            changes.set(Key(key), value, 3);
        }
        let stretches =
            changes.within(Key(0)..Key(10)).map(|(keys, it)| (keys.start.0..keys.end.0, it));
        assert_eq!(Vec::from_iter(stretches), [(0..4, 0), (4..6, 1), (6..8, 2), (8..10, 3)]);
        assert_eq!([3, 4, 7, 99].map(|key| changes.at(Key(key))), [0, 1, 2, 3]);
    }
}
