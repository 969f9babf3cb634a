//! The last message of a site that sends on change. The gateway holds it until the next.

use crate::site::{KeyCorrection, Slot};
use crate::storage::Storage;
use crate::time::Key;

pub(super) struct LastSent<S: Storage> {
    bytes: S::Slice<u8>,
    len: usize,
    sent_for: Option<Key>,
}

crate::stored!(LastSent<S: Storage> { bytes, len, sent_for } if is_sound);

impl<S: Storage> LastSent<S> {
    pub fn new(storage: &mut S, longest: usize) -> Self {
        Self { bytes: storage.take(longest), len: 0, sent_for: None }
    }

    fn is_sound(&self) -> bool {
        self.len <= self.bytes.len()
    }

    /// The last message, and its record.
    pub fn last(&self) -> Option<(Key, &[u8])> {
        self.sent_for.map(|key| (key, &self.bytes[..self.len]))
    }

    /// The last message, unless it is a heartbeat old and must be repeated.
    ///
    /// The repeat keeps unimportant features fresh enough to be learned from, and bounds how long
    /// the gateway can be mistaken. After a gap in the slots, what it holds is unknown.
    pub fn current(&self, slot: &Slot<'_, S>) -> Option<&[u8]> {
        let (key, bytes) = self.last()?;
        let is_recent = slot.key.0.wrapping_sub(key.0) < slot.schedule.heartbeat_slots.into();
        (is_recent && slot.is_consecutive).then_some(bytes)
    }

    pub fn correct(&mut self, correction: KeyCorrection) {
        self.sent_for = self.sent_for.and_then(|key| correction.apply(key));
    }

    pub fn set(&mut self, key: Key, bytes: impl Iterator<Item = u8>) -> &[u8] {
        self.len = self.bytes.iter_mut().zip(bytes).map(|(place, byte)| *place = byte).count();
        self.sent_for = Some(key);
        &self.bytes[..self.len]
    }
}
