//! The newest vote of every site that a device holds, and when to pass each on.
//!
//! A vote is sent when it changes, once more in the next slot in case that was lost, and at every
//! heartbeat. One that came from elsewhere leaves in the slot after it came: one hop a slot.

use bytemuck::{Pod, Zeroable};

use super::PeerVote;
use super::role::VoteOrigin;
use crate::storage::Storage;
use crate::time::{Key, Schedule};
use crate::wire::List;

pub(super) const VOTE_BYTES: usize = 7;
const MISSED_HEARTBEATS: u64 = 3;
const COPIES_OF_A_CHANGE: u8 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct HeldVote {
    /// The slot in which it was cast.
    key: Key,
    id: u32,
    vote: PeerVote,
    /// In how many more slots it is to be sent.
    due: u8,
    is_heard: u8,
    is_passed_on: u8,
}

crate::stored!(HeldVote { key, vote, due, is_heard });

pub(super) struct VoteTable<S: Storage> {
    /// By rising id.
    held: S::Slice<HeldVote>,
    heartbeat_slots: u64,
}

// Stored, or every standing vote would count as new after a restart.
crate::stored!(VoteTable<S: Storage> { held });

impl<S: Storage> VoteTable<S> {
    pub fn new(storage: &mut S, origins: List<'_, VoteOrigin>, schedule: &Schedule) -> Self {
        let mut held = storage.take::<HeldVote>(origins.len());
        for (held, origin) in held.iter_mut().zip(origins.iter()) {
            (held.id, held.is_passed_on) = (origin.id, origin.is_passed_on.into());
        }
        Self { held, heartbeat_slots: schedule.heartbeat_slots.into() }
    }

    pub fn inherit(&mut self, old: &Self) {
        for held in self.held.iter_mut() {
            if let Ok(place) = old.held.binary_search_by_key(&held.id, |old| old.id) {
                *held = HeldVote { is_passed_on: held.is_passed_on, ..old.held[place] };
            }
        }
    }

    /// Whether a vote can be taken for the origin's in the slot `now`. A neighbour's clock may be a little ahead.
    fn is_current(&self, key: Key, now: Key) -> bool {
        key <= now.next() && now.0.saturating_sub(key.0) <= MISSED_HEARTBEATS * self.heartbeat_slots
    }

    /// An origin's vote, unless it has never been heard or has fallen silent.
    pub fn vote(&self, origin: u16, now: Key) -> Option<PeerVote> {
        let held = &self.held[usize::from(origin)];
        (held.is_heard != 0 && self.is_current(held.key, now)).then_some(held.vote)
    }

    /// Takes the vote of one of the device's own sites. `is_due` has it sent even if it is unchanged.
    pub fn cast(&mut self, origin: u16, key: Key, vote: PeerVote, is_due: bool) {
        let held = &mut self.held[usize::from(origin)];
        if is_due || held.is_heard == 0 || held.vote != vote {
            held.due = COPIES_OF_A_CHANGE;
        } else if key.0.wrapping_sub(held.key.0) >= self.heartbeat_slots {
            held.due = 1;
        }
        if held.due > 0 {
            (held.key, held.vote, held.is_heard) = (key, vote, 1);
        }
    }

    /// Takes the votes of a message that was sent in the slot `sent`, and returns whether it made sense.
    pub fn receive(&mut self, votes: &[u8], sent: Key, now: Key) -> bool {
        let (votes, []) = votes.as_chunks::<VOTE_BYTES>() else { return false };
        for &[a, b, c, d, low, high, vote] in votes {
            let Ok(place) =
                self.held.binary_search_by_key(&u32::from_le_bytes([a, b, c, d]), |held| held.id)
            else {
                continue;
            };
            let (key, vote) = (
                Key(sent.0.saturating_sub(u16::from_le_bytes([low, high]).into())),
                vote.cast_signed(),
            );
            let known = self.vote(place as u16, now);
            if self.is_current(key, now) && (known.is_none() || key > self.held[place].key) {
                let held = &mut self.held[place];
                held.due = held.due.max(if known == Some(vote) { 1 } else { COPIES_OF_A_CHANGE });
                (held.key, held.vote, held.is_heard) = (key, vote, 1);
            }
        }
        true
    }

    /// Writes the votes that are due in this slot, and returns their length.
    pub fn write_due(&mut self, now: Key, out: &mut [u8]) -> usize {
        let mut places = out.as_chunks_mut::<VOTE_BYTES>().0.iter_mut();
        let mut len = 0;
        for held in self.held.iter_mut().filter(|held| held.due > 0) {
            held.due -= 1;
            if let Some(place) = (held.is_passed_on != 0).then(|| places.next()).flatten() {
                let age = u16::try_from(now.0.saturating_sub(held.key.0)).unwrap_or(u16::MAX);
                let ([a, b, c, d], [low, high]) = (held.id.to_le_bytes(), age.to_le_bytes());
                *place = [a, b, c, d, low, high, held.vote.cast_unsigned()];
                len += VOTE_BYTES;
            }
        }
        len
    }
}
