//! The votes of past slots, until their labels come.
//!
//! A slot is marked when it is learned, so that a label trains at most once, however often it
//! arrives.

use core::ops::Range;

use super::PeerVote;
use crate::snapshot::{Loader, Restored, Saver, Stored, require};
use crate::storage::{Buffer, Storage};
use crate::time::Key;

/// Each row starts with one of these.
const LEARNED: PeerVote = 0;
const QUIET: PeerVote = 1;
const ALARMED: PeerVote = 2;

/// Keys rise from the oldest to the newest. When it is full, the oldest is forgotten.
pub(super) struct VoteHistory<S: Storage> {
    keys: S::Buffer<Key>,
    rows: S::Buffer<PeerVote>,
    row_len: usize,
    len: usize,
    next: usize,
}

impl<S: Storage> VoteHistory<S> {
    pub fn new(storage: &mut S, slots: usize, votes: usize) -> Self {
        let row_len = 1 + votes;
        Self {
            keys: storage.take_buffer(slots),
            rows: storage.take_buffer(slots.saturating_mul(row_len)),
            row_len,
            len: 0,
            next: 0,
        }
    }

    /// The place of the entry that has `age` newer ones.
    fn place(&self, age: usize) -> usize {
        if age < self.next {
            self.next - 1 - age
        } else {
            self.next + self.keys.max_len() - 1 - age
        }
    }

    fn row(&mut self, place: usize) -> &mut [PeerVote] {
        &mut self.rows[place * self.row_len..][..self.row_len]
    }

    /// How many of the newest entries are of `key` or later.
    fn count_from(&self, key: Key) -> usize {
        (0..self.len).take_while(|&age| self.keys[self.place(age)] >= key).count()
    }

    pub fn push(&mut self, key: Key, alarmed: bool, votes: &[PeerVote]) {
        // If the clock has gone back, two entries under one key would let a label train twice.
        let overtaken = self.count_from(key);
        if overtaken > 0 {
            (self.next, self.len) = (self.place(overtaken - 1), self.len - overtaken);
        }
        let place = self.next;
        let reached = self.keys.max_len().min(place + 1);
        self.keys.grow_to(reached);
        self.rows.grow_to(reached * self.row_len);
        let Some(stored) = self.keys.get_mut(place) else { return };
        *stored = key;
        let row = self.row(place);
        row[0] = if alarmed { ALARMED } else { QUIET };
        row[1..].copy_from_slice(votes);
        (self.next, self.len) =
            ((place + 1) % self.keys.max_len(), (self.len + 1).min(self.keys.max_len()));
    }

    /// Calls `learn` for each slot among `keys` that has not been learned, oldest first, with whether it alarmed.
    pub fn take(&mut self, keys: Range<Key>, mut learn: impl FnMut(bool, &[PeerVote])) {
        for age in (self.count_from(keys.end)..self.count_from(keys.start)).rev() {
            let row = self.row(self.place(age));
            match core::mem::replace(&mut row[0], LEARNED) {
                LEARNED => {}
                mark => learn(mark == ALARMED, &row[1..]),
            }
        }
    }

    /// Takes in the slots of another history of the same width that await their labels.
    pub fn inherit(&mut self, old: &Self) {
        for place in (0..old.len).rev().map(|age| old.place(age)) {
            if let [mark @ (QUIET | ALARMED), votes @ ..] =
                &old.rows[place * old.row_len..][..old.row_len]
            {
                self.push(old.keys[place], *mark == ALARMED, votes);
            }
        }
    }

    /// Forgets every slot, as when their keys turn out to be wrong.
    pub fn clear(&mut self) {
        self.len = 0;
    }
}

/// Only the slots from the oldest that awaits a label are stored.
impl<S: Storage> Stored for VoteHistory<S> {
    fn save(&self, out: &mut Saver<'_>) {
        let row = |age| &self.rows[self.place(age) * self.row_len..][..self.row_len];
        let count =
            (0..self.len).rfind(|&age| row(age)[0] != LEARNED).map_or(0, |oldest| oldest + 1);
        out.put(count);
        for age in (0..count).rev() {
            self.keys[self.place(age)].save(out);
            out.put_bytes(bytemuck::cast_slice::<_, u8>(row(age)));
        }
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        self.clear();
        for _ in 0..from.count()? {
            let (key, row): (Key, &[u8]) = (from.fresh()?, from.get_bytes()?);
            let row: &[PeerVote] = bytemuck::cast_slice(row);
            require(row.len() == self.row_len)?;
            self.push(key, row[0] == ALARMED, &row[1..]);
            if row[0] == LEARNED {
                self.take(key..key.next(), |_, _| {});
            }
        }
        Ok(())
    }
}
