//! Encoding and decoding with minicbor, for messages and snapshots alike.

use core::convert::Infallible;

use minicbor::encode::Write;
use minicbor::{Decode, Decoder, Encode, Encoder};

/// Anything that can be sent.
pub trait Message: Encode<()> {}

impl<T: Encode<()>> Message for T {}

/// Why bytes were not understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// They are no message of any version.
    Malformed,
    /// Their tag is of another kind of message, or of a later release.
    UnknownTag,
}

impl From<minicbor::decode::Error> for Unreadable {
    fn from(error: minicbor::decode::Error) -> Self {
        if error.is_unknown_variant() { Self::UnknownTag } else { Self::Malformed }
    }
}

/// Decodes one message, which must fill `bytes`.
pub fn decode<'a, T: Decode<'a, ()>>(bytes: &'a [u8]) -> Result<T, Unreadable> {
    let mut decoder = Decoder::new(bytes);
    let message = decode_item(&mut decoder, &mut ())?;
    if decoder.position() == bytes.len() { Ok(message) } else { Err(Unreadable::Malformed) }
}

/// Decodes one item and stops at its end or, if its type refuses it, at its start.
///
/// minicbor's derived decoders do neither: a variant without fields leaves a later release's
/// fields unread, and an optional field that holds an unknown tag is skipped from its middle. So
/// every field that is such an enum, or an option with an enum inside, is decoded with this.
pub(crate) fn decode_item<'a, C, T: Decode<'a, C>>(
    decoder: &mut Decoder<'a>,
    context: &mut C,
) -> Result<T, minicbor::decode::Error> {
    let item = T::decode(&mut decoder.clone(), context)?;
    decoder.skip().map(|()| item)
}

/// Encodes a message and returns its length. If that exceeds `buffer`, nothing useful was written.
pub(crate) fn encode(message: &impl Message, buffer: &mut [u8]) -> usize {
    let mut writer = Writer::to_buffer(buffer);
    writer.put(message);
    writer.len()
}

pub(crate) fn encoded_len(message: &impl Message) -> usize {
    encode(message, &mut [])
}

/// Encodes a message into a vector of the right size.
#[cfg(feature = "heap")]
pub fn to_vec(message: &impl Message) -> alloc::vec::Vec<u8> {
    let mut bytes = alloc::vec![0; encoded_len(message)];
    encode(message, &mut bytes);
    bytes
}

/// Takes bytes as they are written.
pub(crate) type Stream<'a> = &'a mut dyn FnMut(&[u8]);

/// Where encoded bytes go. It never fails, and counts on past a buffer's end, so one pass also measures.
pub(crate) struct Writer<'a> {
    buffer: &'a mut [u8],
    len: usize,
    stream: Option<Stream<'a>>,
}

impl<'a> Writer<'a> {
    pub fn to_buffer(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0, stream: None }
    }

    pub fn to_stream(stream: Stream<'a>) -> Self {
        Self { buffer: &mut [], len: 0, stream: Some(stream) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn put(&mut self, value: &impl Message) {
        // Only a writer can fail an encoding.
        let _ = value.encode(&mut Encoder::new(self), &mut ());
    }

    pub fn put_array_head(&mut self, len: usize) {
        let _ = Encoder::new(self).array(len as u64);
    }

    /// Appends bytes that are already encoded.
    #[inline]
    pub fn put_raw(&mut self, bytes: &[u8]) {
        let end = self.len + bytes.len();
        if let Some(place) = self.buffer.get_mut(self.len..end) {
            place.copy_from_slice(bytes);
        } else if let Some(stream) = &mut self.stream {
            stream(bytes);
        }
        self.len = end;
    }
}

impl Write for Writer<'_> {
    type Error = Infallible;

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.put_raw(bytes);
        Ok(())
    }
}
