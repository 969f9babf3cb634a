//! Encoded messages in the order they were queued: first those that have arrived and are kept
//! until they are stored, then those on their way, then the unsent ones.

use crate::cbor::{Message, encode};
use crate::snapshot::{Loader, RestoreError, Restored, Saver, Stored};
use crate::storage::{Buffer, Storage};
use crate::time::Key;
use crate::wire::EnvelopeEntry;

/// Each entry starts with its message's length and its key.
pub(super) const ENTRY_HEAD_BYTES: usize = 4 + 8;

pub(super) struct Queue<S: Storage> {
    bytes: S::Buffer<u8>,
    /// Offsets of the oldest entry, the first that has not arrived, the first unsent, and the end.
    head: usize,
    arrived_end: usize,
    sent_end: usize,
    tail: usize,
    len: usize,
    arrived: usize,
    sent: usize,
}

impl<S: Storage> Queue<S> {
    pub fn new(storage: &mut S, bytes: usize) -> Self {
        Self {
            bytes: storage.take_buffer(bytes),
            head: 0,
            arrived_end: 0,
            sent_end: 0,
            tail: 0,
            len: 0,
            arrived: 0,
            sent: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.tail - self.head
    }

    pub fn sent(&self) -> usize {
        self.sent
    }

    pub fn arrived(&self) -> usize {
        self.arrived
    }

    /// How many have not arrived.
    pub fn outstanding(&self) -> usize {
        self.len - self.arrived
    }

    /// Counts only messages that have not arrived, since the others can be dropped without loss.
    pub fn is_half_full(&self) -> bool {
        2 * (self.tail - self.arrived_end) >= self.bytes.max_len()
    }

    /// Whether a message of this length would fit once the queue is empty.
    pub fn could_hold(&self, message_bytes: usize) -> bool {
        ENTRY_HEAD_BYTES + message_bytes <= self.bytes.max_len()
    }

    pub fn has_room(&self, message_bytes: usize) -> bool {
        self.could_hold(self.tail - self.head + message_bytes)
    }

    /// Appends a message of a measured length, for which there is room.
    pub fn push(&mut self, key: Key, message: &impl Message, message_bytes: usize) {
        encode(message, self.append(key, message_bytes));
    }

    fn append(&mut self, key: Key, message_bytes: usize) -> &mut [u8] {
        let entry_bytes = ENTRY_HEAD_BYTES + message_bytes;
        // Compacting early is cheap, and keeps most of a large spool unallocated.
        if self.head >= self.tail - self.head || self.tail + entry_bytes > self.bytes.max_len() {
            self.bytes.copy_within(self.head..self.tail, 0);
            [self.arrived_end, self.sent_end, self.tail] =
                [self.arrived_end, self.sent_end, self.tail].map(|offset| offset - self.head);
            self.head = 0;
        }
        self.bytes.grow_to(self.tail + entry_bytes);
        let entry = &mut self.bytes[self.tail..][..entry_bytes];
        entry[..4].copy_from_slice(&(message_bytes as u32).to_le_bytes());
        entry[4..ENTRY_HEAD_BYTES].copy_from_slice(&key.0.to_le_bytes());
        self.tail += entry_bytes;
        self.len += 1;
        &mut entry[ENTRY_HEAD_BYTES..]
    }

    /// Removes the oldest `count` messages, sent or not.
    pub fn pop(&mut self, count: usize) {
        self.head += self.entries_bytes(self.head, count);
        (self.arrived_end, self.sent_end) =
            (self.arrived_end.max(self.head), self.sent_end.max(self.head));
        self.arrived = self.arrived.saturating_sub(count);
        self.len = self.len.saturating_sub(count);
        self.sent = self.sent.saturating_sub(count);
    }

    pub fn unsent(&self) -> impl Iterator<Item = EnvelopeEntry<'_>> {
        entries(&self.bytes[self.sent_end..self.tail])
    }

    /// Notes that the next `count` messages have been sent.
    pub fn mark_sent(&mut self, count: usize) {
        self.sent_end += self.entries_bytes(self.sent_end, count);
        self.sent += count;
    }

    /// Notes that at least the oldest `count` messages have arrived.
    pub fn mark_arrived(&mut self, count: usize) {
        self.arrived_end +=
            self.entries_bytes(self.arrived_end, count.saturating_sub(self.arrived));
        self.arrived = self.arrived.max(count);
        (self.sent_end, self.sent) =
            (self.sent_end.max(self.arrived_end), self.sent.max(self.arrived));
    }

    /// Makes every message that has not arrived unsent again.
    pub fn rewind(&mut self) {
        (self.sent_end, self.sent) = (self.arrived_end, self.arrived);
    }

    /// Makes every message unsent again, for another end that may have lost what it had.
    pub fn start_over(&mut self) {
        (self.arrived_end, self.arrived) = (self.head, 0);
        self.rewind();
    }

    /// Starts over with every message under a new key, and returns how many had none and are gone.
    pub fn rekey(&mut self, new_key: impl Fn(Key) -> Option<Key>) -> usize {
        let (mut from, end, before) = (self.head, self.tail, self.len);
        (self.head, self.tail, self.len) = (0, 0, 0);
        while let Some((key, entry_bytes)) = self.entry_at(from, end) {
            if let Some(key) = new_key(key) {
                self.bytes.copy_within(from..from + entry_bytes, self.tail);
                self.bytes[self.tail..][4..ENTRY_HEAD_BYTES].copy_from_slice(&key.0.to_le_bytes());
                (self.tail, self.len) = (self.tail + entry_bytes, self.len + 1);
            }
            from += entry_bytes;
        }
        self.start_over();
        before - self.len
    }

    fn entry_at(&self, from: usize, end: usize) -> Option<(Key, usize)> {
        entries(&self.bytes[from..end])
            .next()
            .map(|(key, message)| (key, ENTRY_HEAD_BYTES + message.len()))
    }

    fn entries_bytes(&self, from: usize, count: usize) -> usize {
        let entries = entries(&self.bytes[from..self.tail]).take(count);
        entries.map(|(_, message)| ENTRY_HEAD_BYTES + message.len()).sum()
    }
}

fn entries(mut bytes: &[u8]) -> impl Iterator<Item = EnvelopeEntry<'_>> {
    core::iter::from_fn(move || {
        let (len, rest) = bytes.split_first_chunk()?;
        let (key, rest) = rest.split_first_chunk()?;
        let (message, rest) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        bytes = rest;
        Some((Key(u64::from_le_bytes(*key)), message))
    })
}

/// What was sent is not stored: a restored queue goes to a new session, which starts over.
impl<S: Storage> Stored for Queue<S> {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self.len);
        for (key, message) in entries(&self.bytes[self.head..self.tail]) {
            key.save(out);
            out.put_bytes(message);
        }
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        self.pop(self.len);
        for _ in 0..from.count()? {
            let (key, message): (Key, &[u8]) = (from.fresh()?, from.get_bytes()?);
            if !self.has_room(message.len()) {
                return Err(RestoreError::Mismatch);
            }
            self.append(key, message.len()).copy_from_slice(message);
        }
        Ok(())
    }
}
