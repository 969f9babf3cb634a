//! A frame: a message and its CRC-32, stuffed by COBS, with a zero before and after.
//!
//! Each frame has both its zeros to itself, so that a lost, added or changed byte costs only that one.

use cobs::{CobsEncoder, decode_in_place, max_encoding_length};
use minicbor::Decode;

use crate::cbor::{Message, Unreadable, Writer, decode};
use crate::snapshot::CHECKSUM;
use crate::wire::Capacity;

const DELIMITER: u8 = 0;
/// The most that a message and its checksum add to the packet or the role in it.
const OVERHEAD_BYTES: usize = 48;

/// The longest frame to or from a board of this capacity.
pub const fn frame_bytes(capacity: Capacity) -> usize {
    2 + max_encoding_length(capacity.packet_bytes as usize + OVERHEAD_BYTES)
}

/// Frames a message in `buffer`, if it fits.
pub fn frame<'a>(message: &impl Message, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let mut encoder = CobsEncoder::new(buffer.get_mut(1..)?);
    let (mut checksum, mut fits) = (CHECKSUM.digest(), true);
    Writer::to_stream(&mut |bytes| {
        checksum.update(bytes);
        fits &= encoder.push(bytes).is_ok();
    })
    .put(message);
    encoder.push(&checksum.finalize().to_le_bytes()).ok().filter(|()| fits)?;
    let end = 1 + encoder.finalize();
    let frame = buffer.get_mut(..=end)?;
    (frame[0], frame[end]) = (DELIMITER, DELIMITER);
    Some(frame)
}

/// A frame that came whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CableFrame<'a> {
    body: &'a [u8],
    /// Identifies it in [`LoopStats`](super::LoopStats).
    pub checksum: u32,
}

impl<'a> CableFrame<'a> {
    /// Decodes its message.
    pub fn message<T: Decode<'a, ()>>(&self) -> Result<T, Unreadable> {
        decode(self.body)
    }
}

/// The bytes between two zeros were no valid frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damaged;

/// Finds frames in a stream of bytes. One that outgrows the buffer is damaged.
#[derive(Debug)]
pub struct Deframer<B> {
    buffer: B,
    len: usize,
}

impl<B: AsMut<[u8]>> Deframer<B> {
    /// It may start in the middle of a frame.
    pub const fn new(buffer: B) -> Self {
        Self { buffer, len: 0 }
    }

    /// Takes a byte, and returns whether it ends a frame, which must then be [taken](Self::take).
    pub fn push(&mut self, byte: u8) -> bool {
        if byte == DELIMITER {
            return self.len > 0;
        }
        if let Some(place) = self.buffer.as_mut().get_mut(self.len) {
            *place = byte;
        }
        self.len = self.len.saturating_add(1);
        false
    }

    /// The frame that has just ended.
    pub fn take(&mut self) -> Result<CableFrame<'_>, Damaged> {
        let stuffed = self.buffer.as_mut().get_mut(..core::mem::take(&mut self.len));
        let stuffed = stuffed.ok_or(Damaged)?;
        let len = decode_in_place(stuffed).map_err(|_| Damaged)?;
        let (body, checksum) = stuffed[..len].split_last_chunk().ok_or(Damaged)?;
        let checksum = u32::from_le_bytes(*checksum);
        let is_whole = !body.is_empty() && CHECKSUM.checksum(body) == checksum;
        is_whole.then_some(CableFrame { body, checksum }).ok_or(Damaged)
    }
}
