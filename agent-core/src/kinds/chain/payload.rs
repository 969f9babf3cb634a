//! A payload crosses a link in pieces, just ahead of the message that it belongs to.
//!
//! Each end sends one payload at a time, so the other needs one buffer. A new session may repeat
//! pieces, or start in the middle of a payload.

use alloc::vec::Vec;

use minicbor::{Decode, Encode};

use super::MAX_PAYLOAD_BYTES;
use crate::delivery::{Delivery, Link};
use crate::storage::Heap;
use crate::time::{Instant, Key};
use crate::wire::{Message, Unreadable, decode};

const PIECE_BYTES: usize = 32 << 10;
/// Pieces wait while this much is unacknowledged, which is all that a small broker will hold.
const WINDOW_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub(crate) enum PayloadPiece<'a> {
    #[n(21)]
    Piece {
        #[n(0)]
        source: u16,
        #[n(1)]
        offset: u32,
        #[cbor(n(2), with = "minicbor::bytes")]
        bytes: &'a [u8],
    },
}

/// A message and its payload, which may be empty, on their way into a link.
#[derive(Clone, Debug)]
pub struct PayloadSender<M, P> {
    /// The item's source.
    pub source: u16,
    /// The item.
    pub key: Key,
    /// What follows the payload.
    pub message: M,
    payload: P,
    sent_bytes: usize,
}

impl<M: Message, P: AsRef<[u8]>> PayloadSender<M, P> {
    /// One of which nothing has been sent.
    pub fn new(source: u16, key: Key, message: M, payload: P) -> Self {
        Self { source, key, message, payload, sent_bytes: 0 }
    }

    /// The length of its payload.
    pub fn payload_bytes(&self) -> usize {
        self.payload.as_ref().len()
    }

    /// Gives a link as much as its window takes, and returns whether that was all.
    pub fn feed(&mut self, now: Instant, link: &mut Link<Heap>, delivery: Delivery) -> bool {
        while link.spooled_bytes() < WINDOW_BYTES {
            let rest = &self.payload.as_ref()[self.sent_bytes..];
            let Some(bytes) = rest.chunks(PIECE_BYTES).next() else {
                // Only an acknowledgement opens the window again, so one is asked for in good time.
                let needs_ack = self.sent_bytes > 0 || link.spooled_bytes() > WINDOW_BYTES / 2;
                let delivery = if needs_ack { Delivery::Bulk } else { delivery };
                link.send(now, delivery, self.key, &self.message);
                return true;
            };
            let piece =
                PayloadPiece::Piece { source: self.source, offset: self.sent_bytes as u32, bytes };
            link.send(now, Delivery::Bulk, self.key, &piece);
            self.sent_bytes += bytes.len();
        }
        false
    }
}

/// The payload that is arriving.
#[derive(Clone, Debug, Default)]
pub struct PayloadAssembler {
    item: Option<(u16, Key)>,
    bytes: Vec<u8>,
}

impl PayloadAssembler {
    /// Takes a message if it is a piece. Any other has an unknown tag.
    pub fn handle_piece(&mut self, key: Key, message: &[u8]) -> Result<(), Unreadable> {
        let PayloadPiece::Piece { source, offset, bytes } = decode(message)?;
        let offset = offset as usize;
        if offset.saturating_add(bytes.len()) > MAX_PAYLOAD_BYTES {
            return Err(Unreadable::Malformed);
        }
        if self.item.replace((source, key)) != Some((source, key)) {
            self.bytes.clear();
        }
        if offset == self.bytes.len() {
            self.bytes.extend_from_slice(bytes);
        }
        Ok(())
    }

    /// The payload that a message says was sent ahead of it, unless some of that is missing.
    pub fn take(&mut self, source: u16, key: Key, payload_bytes: u32) -> Option<Vec<u8>> {
        if payload_bytes == 0 {
            return Some(Vec::new());
        }
        self.item.take_if(|item| *item == (source, key))?;
        let mut bytes = core::mem::take(&mut self.bytes);
        bytes.shrink_to_fit();
        (bytes.len() == payload_bytes as usize).then_some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::to_vec;

    fn assemble(pieces: &[(u64, u32, &[u8])], payload_bytes: u32) -> Option<Vec<u8>> {
        let mut assembler = PayloadAssembler::default();
        for &(key, offset, bytes) in pieces {
            let piece = to_vec(&PayloadPiece::Piece { source: 0, offset, bytes });
            assembler.handle_piece(Key(key), &piece).unwrap();
        }
        assembler.take(0, Key(7), payload_bytes)
    }

    #[test]
    fn repeated_pieces_and_an_abandoned_payload_do_no_harm() {
        let pieces: [(_, _, &[u8]); 5] =
            [(6, 0, b"xyz"), (7, 0, b"ab"), (7, 2, b"cd"), (7, 2, b"cd"), (7, 4, b"e")];
        assert_eq!(assemble(&pieces, 5).unwrap(), b"abcde");
    }

    #[test]
    fn a_payload_with_a_part_missing_is_not_passed_on() {
        assert_eq!(assemble(&[(7, 2, b"cd")], 4), None);
        assert_eq!(assemble(&[(7, 0, b"ab"), (7, 4, b"ef")], 4), None);
        assert_eq!(assemble(&[(6, 0, b"ab")], 2), None);
    }

    #[test]
    fn a_piece_beyond_the_limit_is_refused() {
        let piece =
            PayloadPiece::Piece { source: 0, offset: MAX_PAYLOAD_BYTES as u32, bytes: b"a" };
        let refused = PayloadAssembler::default().handle_piece(Key(0), &to_vec(&piece));
        assert_eq!(refused, Err(Unreadable::Malformed));
    }
}
