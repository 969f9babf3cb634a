//! CBOR without an allocator: a sink that cannot fail, and lists that are read where they lie.

use core::convert::Infallible;
use core::fmt;

use minicbor::decode::Error as DecodeError;
use minicbor::encode::Error as EncodeError;
use minicbor::encode::Write;
use minicbor::{Decode, Decoder, Encode, Encoder};

/// Anything that can be sent.
pub trait Message: Encode<()> {}

impl<T: Encode<()>> Message for T {}

/// Fills a buffer, and goes on counting past its end, so that one pass also measures.
pub(crate) struct Sink<'a> {
    buffer: &'a mut [u8],
    len: usize,
}

impl<'a> Sink<'a> {
    pub(crate) fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    pub(crate) fn measure(value: &impl Message) -> usize {
        let mut sink = Sink::new(&mut []);
        sink.put(value);
        sink.len
    }

    pub(crate) fn put(&mut self, value: &impl Message) {
        // Only a writer can fail an encoding, and this one never does.
        let _ = minicbor::encode(value, self);
    }

    pub(crate) fn put_array_head(&mut self, len: usize) {
        let _ = Encoder::new(self).array(len as u64);
    }

    pub(crate) fn put_raw(&mut self, bytes: &[u8]) {
        let end = self.len + bytes.len();
        if let Some(place) = self.buffer.get_mut(self.len..end) {
            place.copy_from_slice(bytes);
        }
        self.len = end;
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// All that was put, unless it overflowed.
    pub(crate) fn written(&self) -> Option<&[u8]> {
        self.buffer.get(..self.len)
    }
}

impl Write for Sink<'_> {
    type Error = Infallible;

    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.put_raw(bytes);
        Ok(())
    }
}

/// Encodes a message into a vector of the right size.
#[cfg(feature = "heap")]
pub fn to_vec(message: &impl Message) -> alloc::vec::Vec<u8> {
    let mut bytes = alloc::vec![0; Sink::measure(message)];
    Sink::new(&mut bytes).put(message);
    bytes
}

/// Why bytes were not understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// They are no message of any version.
    Malformed,
    /// Their tag is of another kind of message, or of a later release.
    UnknownTag,
}

impl From<DecodeError> for Unreadable {
    fn from(error: DecodeError) -> Self {
        if error.is_unknown_variant() { Self::UnknownTag } else { Self::Malformed }
    }
}

/// Decodes one message, which must fill `bytes`.
pub fn decode<'a, T: Decode<'a, ()>>(bytes: &'a [u8]) -> Result<T, Unreadable> {
    let mut decoder = Decoder::new(bytes);
    let message = whole(&mut decoder, &mut ())?;
    if decoder.position() == bytes.len() { Ok(message) } else { Err(Unreadable::Malformed) }
}

/// Decodes one item and stops at its end or, after an error, at its start.
///
/// minicbor's derived decoders do neither: a variant without fields leaves a later release's
/// fields unread, and an optional field that holds an unknown tag is skipped from its middle. So
/// every field that is such an enum, or an option with an enum inside, is decoded with this.
pub(crate) fn whole<'a, C, T: Decode<'a, C>>(
    decoder: &mut Decoder<'a>,
    context: &mut C,
) -> Result<T, DecodeError> {
    let item = T::decode(&mut decoder.clone(), context)?;
    decoder.skip().map(|()| item)
}

/// A CBOR array whose items were checked on arrival, and are decoded again as they are needed.
#[derive(Clone, Copy)]
pub struct List<'a, T> {
    /// The items of a list that was made here, which come before any encoded ones.
    made: &'a [T],
    encoded: &'a [u8],
    len: usize,
}

impl<'a, T: Copy + Decode<'a, ()>> List<'a, T> {
    /// A list to be sent.
    pub fn of(items: &'a [T]) -> Self {
        Self { made: items, encoded: &[], len: items.len() }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The items in order.
    pub fn iter(&self) -> impl Iterator<Item = T> + Clone + use<'a, T> {
        let mut decoder = Decoder::new(self.encoded);
        let decoded = core::iter::from_fn(move || decoder.decode().ok());
        self.made.iter().copied().chain(decoded).take(self.len)
    }
}

impl<'a, T: Copy + Decode<'a, ()> + PartialEq> PartialEq for List<'a, T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a, T: Copy + Decode<'a, ()> + fmt::Debug> fmt::Debug for List<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<'a, C, T: Copy + Decode<'a, ()> + Encode<()>> Encode<C> for List<'a, T> {
    fn encode<W: Write>(&self, e: &mut Encoder<W>, _: &mut C) -> Result<(), EncodeError<W::Error>> {
        e.array(self.len as u64)?;
        self.iter().try_for_each(|item| e.encode(item)?.ok())
    }
}

impl<'b: 'a, 'a, C, T: Decode<'a, ()>> Decode<'b, C> for List<'a, T> {
    fn decode(d: &mut Decoder<'b>, _: &mut C) -> Result<Self, DecodeError> {
        let claimed = d.array()?.ok_or_else(|| DecodeError::message("list without a length"))?;
        let rest: &'a [u8] = &d.input()[d.position()..];
        let mut items = Decoder::new(rest);
        for _ in 0..claimed {
            items.decode::<T>()?;
        }
        d.set_position(d.position() + items.position());
        // Every item took a byte, so the count fits.
        Ok(Self { made: &[], encoded: &rest[..items.position()], len: claimed as usize })
    }
}

const _: () = assert!(cfg!(target_endian = "little"), "floats are sent as they lie in memory");

/// Little-endian 32-bit floats, packed in one byte string. They may be any bits, NaN included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Floats<'a>(&'a [[u8; 4]]);

impl<'a> Floats<'a> {
    /// Floats to be sent.
    pub fn of(values: &'a [f32]) -> Self {
        Self(bytemuck::cast_slice(values))
    }

    /// The values in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = f32> + use<'a> {
        self.0.iter().copied().map(f32::from_le_bytes)
    }
}

impl<C> Encode<C> for Floats<'_> {
    fn encode<W: Write>(&self, e: &mut Encoder<W>, _: &mut C) -> Result<(), EncodeError<W::Error>> {
        e.bytes(self.0.as_flattened())?.ok()
    }
}

impl<'b: 'a, 'a, C> Decode<'b, C> for Floats<'a> {
    fn decode(d: &mut Decoder<'b>, _: &mut C) -> Result<Self, DecodeError> {
        match d.bytes()?.as_chunks() {
            (floats, []) => Ok(Self(floats)),
            _ => Err(DecodeError::message("part of a float")),
        }
    }
}
