//! The envelope: one packet of a session, which batches any number of messages.
//!
//! `[epoch, sequence, acknowledged, control, key step, message, key step, message, ...]`
//!
//! The reliable messages come first, numbered from `sequence`. Each message is about the key that
//! the steps so far add up to, so a batch of neighbouring slots spends one byte on each.

use minicbor::Decoder;

use crate::cbor::{Unreadable, Writer};
use crate::time::Key;

/// The array's head and four numbers at their longest.
pub(crate) const MAX_HEADER_BYTES: usize = 3 + 3 + 5 + 5 + 9;
pub(crate) const MAX_KEY_BYTES: usize = 9;

const HEADER_FIELDS: usize = 4;
const WANTS_ACK: u64 = 1;
const SAW_GAP: u64 = 2;
const FROM_OLDEST: u64 = 4;
const RELIABLE_SHIFT: u32 = 3;
const UNSTORED_SHIFT: u32 = RELIABLE_SHIFT + u16::BITS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct EnvelopeHeader {
    pub epoch: u16,
    /// The number of the first reliable message here or, with none, of the next to be sent.
    pub sequence: u32,
    /// The number of the first reliable message that the sender has not received.
    pub acknowledged: u32,
    /// How many of the last of those that it has are not on its disk yet, and must be kept.
    pub unstored: u32,
    /// How many of the messages are reliable.
    pub reliable: u16,
    /// Asks for an answer now.
    pub wants_ack: bool,
    /// Asks for everything from `acknowledged` on again.
    pub saw_gap: bool,
    /// Nothing before `sequence` will be sent again, so it is no use waiting for it.
    pub from_oldest: bool,
}

/// A message, still encoded, and the record that it is about.
pub(crate) type EnvelopeEntry<'a> = (Key, &'a [u8]);

/// An envelope whose structure has been checked.
#[derive(Clone, Copy, Debug)]
pub struct Envelope<'a> {
    pub(crate) header: EnvelopeHeader,
    items: &'a [u8],
}

impl<'a> Envelope<'a> {
    /// Checks a packet from end to end, so that a damaged one is refused whole.
    pub fn decode(packet: &'a [u8]) -> Result<Self, Unreadable> {
        let mut decoder = Decoder::new(packet);
        let fields = decoder.array()?;
        let (epoch, sequence, acknowledged) = (decoder.u16()?, decoder.u32()?, decoder.u32()?);
        let control = decoder.u64()?;
        let header = EnvelopeHeader {
            epoch,
            sequence,
            acknowledged,
            unstored: (control >> UNSTORED_SHIFT) as u32,
            reliable: (control >> RELIABLE_SHIFT) as u16,
            wants_ack: control & WANTS_ACK != 0,
            saw_gap: control & SAW_GAP != 0,
            from_oldest: control & FROM_OLDEST != 0,
        };
        let items = &packet[decoder.position()..];
        let mut messages = 0;
        while decoder.position() < packet.len() {
            decode_entry(&mut decoder, Key(0))?;
            messages += 1;
        }
        let is_sound = fields == Some((HEADER_FIELDS + 2 * messages) as u64)
            && usize::from(header.reliable) <= messages
            && control >> UNSTORED_SHIFT >> u32::BITS == 0;
        is_sound.then_some(Self { header, items }).ok_or(Unreadable::Malformed)
    }

    /// The session that it belongs to.
    pub fn epoch(&self) -> u16 {
        self.header.epoch
    }

    /// Its messages, still encoded, each with its key.
    pub fn items(&self) -> impl Iterator<Item = EnvelopeEntry<'a>> + use<'a> {
        let mut decoder = Decoder::new(self.items);
        let mut key = Key(0);
        core::iter::from_fn(move || {
            decode_entry(&mut decoder, key).ok().inspect(|item| key = item.0)
        })
    }

    /// Writes an envelope of `count` items, and returns its length.
    pub(crate) fn encode<'i>(
        buffer: &mut [u8],
        header: EnvelopeHeader,
        count: usize,
        items: impl Iterator<Item = EnvelopeEntry<'i>>,
    ) -> usize {
        let control = (u64::from(header.unstored) << UNSTORED_SHIFT)
            | (u64::from(header.reliable) << RELIABLE_SHIFT)
            | (u64::from(header.wants_ack) * WANTS_ACK)
            | (u64::from(header.saw_gap) * SAW_GAP)
            | (u64::from(header.from_oldest) * FROM_OLDEST);
        let mut writer = Writer::to_buffer(buffer);
        writer.put_array_head(HEADER_FIELDS + 2 * count);
        for number in
            [header.epoch.into(), header.sequence.into(), header.acknowledged.into(), control]
        {
            writer.put(&number);
        }
        let mut previous = Key(0);
        for (key, message) in items {
            writer.put(&key.0.wrapping_sub(previous.0).cast_signed());
            writer.put_raw(message);
            previous = key;
        }
        writer.len()
    }
}

fn decode_entry<'a>(
    decoder: &mut Decoder<'a>,
    previous: Key,
) -> Result<EnvelopeEntry<'a>, Unreadable> {
    let key = Key(previous.0.wrapping_add_signed(decoder.i64()?));
    let start = decoder.position();
    decoder.skip()?;
    Ok((key, &decoder.input()[start..decoder.position()]))
}
