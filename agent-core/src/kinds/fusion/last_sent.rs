//! What a site that speaks on change last said, and so what the gateway takes its silence to mean.

use crate::site::{KeyCorrection, Slot};
use crate::storage::Storage;
use crate::time::Key;

pub(super) struct LastSent<S: Storage> {
    bytes: S::Slice<u8>,
    len: usize,
    said_at: Option<Key>,
}

crate::stored!(LastSent<S: Storage> { bytes, len, said_at } if is_sound);

impl<S: Storage> LastSent<S> {
    pub fn new(storage: &mut S, longest: usize) -> Self {
        Self { bytes: storage.take(longest), len: 0, said_at: None }
    }

    fn is_sound(&self) -> bool {
        self.len <= self.bytes.len()
    }

    /// What was last said, and of which record.
    pub fn last(&self) -> Option<(Key, &[u8])> {
        self.said_at.map(|key| (key, &self.bytes[..self.len]))
    }

    /// What was last said, unless that was a heartbeat ago and must be said anew.
    ///
    /// The repeat keeps unimportant features fresh enough to be learned from, and bounds how long
    /// the gateway can be mistaken. After a break there is no knowing what it holds.
    pub fn current(&self, slot: &Slot<'_, S>) -> Option<&[u8]> {
        let (key, bytes) = self.last()?;
        let is_recent = slot.key.0.wrapping_sub(key.0) < slot.schedule.heartbeat_slots.into();
        (is_recent && slot.is_consecutive).then_some(bytes)
    }

    pub fn correct(&mut self, correction: KeyCorrection) {
        self.said_at = self.said_at.and_then(|key| correction.apply(key));
    }

    pub fn set(&mut self, key: Key, bytes: impl Iterator<Item = u8>) -> &[u8] {
        self.len = self.bytes.iter_mut().zip(bytes).map(|(place, byte)| *place = byte).count();
        self.said_at = Some(key);
        &self.bytes[..self.len]
    }
}
