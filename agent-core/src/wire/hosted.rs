//! Joins the core's codec to minicbor, from which hosts derive that of whatever no board reads.
//!
//! The bytes are the same either way. Derived decoders for a board's messages would take a third
//! of its flash.

use core::convert::Infallible;

use minicbor::decode::Error as DecodeError;
use minicbor::encode::{Error as EncodeError, Write};
use minicbor::{Decode, Decoder, Encode, Encoder};

use super::reader::{Readable, Reader, Unreadable};
use super::sink::{Sink, Writable};

/// Anything that can be sent.
pub trait Message: Encode<()> {}

impl<T: Encode<()>> Message for T {}

/// A value that minicbor encodes.
pub(crate) struct Hosted<T>(pub T);

impl<T: Message> Writable for Hosted<T> {
    fn write(&self, to: &mut Sink<'_>) {
        // Only a writer can fail an encoding, and this one never does.
        let _ = minicbor::encode(&self.0, to);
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
    let mut bytes = alloc::vec![0; Sink::measure(&Hosted(message))];
    Sink::fill(&mut bytes, &Hosted(message));
    bytes
}

/// Decodes one message, which must fill `bytes`.
pub fn decode<'a, T: Decode<'a, ()>>(bytes: &'a [u8]) -> Result<T, Unreadable> {
    let mut decoder = Decoder::new(bytes);
    match whole(&mut decoder, &mut ()) {
        Ok(message) if decoder.position() == bytes.len() => Ok(message),
        Err(error) if error.is_unknown_variant() => Err(Unreadable::UnknownTag),
        _ => Err(Unreadable::Malformed),
    }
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

pub(crate) fn encode_own<W: Write>(
    value: &dyn Writable,
    encoder: &mut Encoder<W>,
) -> Result<(), EncodeError<W::Error>> {
    let mut outcome = Ok(());
    value.write(&mut Sink::onto(&mut |bytes| {
        if outcome.is_ok() {
            outcome = encoder.writer_mut().write_all(bytes);
        }
    }));
    outcome.map_err(EncodeError::write)
}

pub(crate) fn decode_own<'b: 'a, 'a, T: Readable<'a>>(
    decoder: &mut Decoder<'b>,
) -> Result<T, DecodeError> {
    let mut reader = Reader::new(decoder.input().get(decoder.position()..).unwrap_or_default());
    let value = T::read(&mut reader);
    reader.verdict().map_err(|fault| match fault {
        Unreadable::Malformed => DecodeError::message("malformed"),
        Unreadable::UnknownTag => DecodeError::unknown_variant(-1),
    })?;
    decoder.set_position(decoder.input().len() - reader.rest().len());
    Ok(value)
}

/// Lets minicbor encode and decode a type of the core's codec.
macro_rules! with_minicbor {
    ($type:ty $(where $item:ident)?) => {
        const _: () = {
            use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};

            use $crate::wire::hosted::{decode_own, encode_own};

            impl<'a, C $(, $item: Copy + $crate::wire::Readable<'a> + $crate::wire::Writable)?>
                Encode<C> for $type
            {
                fn encode<W: encode::Write>(
                    &self,
                    encoder: &mut Encoder<W>,
                    _: &mut C,
                ) -> Result<(), encode::Error<W::Error>> {
                    encode_own(self, encoder)
                }
            }

            impl<'b: 'a, 'a, C $(, $item: $crate::wire::Readable<'a>)?> Decode<'b, C> for $type {
                fn decode(decoder: &mut Decoder<'b>, _: &mut C) -> Result<Self, decode::Error> {
                    decode_own(decoder)
                }
            }
        };
    };
}

pub(crate) use with_minicbor;
