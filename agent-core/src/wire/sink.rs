//! Writes CBOR, without an allocator and without a way to fail.

use core::num::NonZeroU16;

use super::major::{self, Major};

/// Has a layout on the wire, and can be written in it.
pub trait Writable {
    /// Writes one item.
    fn write(&self, to: &mut Sink<'_>);

    /// Whether it is left out at the end of an array.
    fn is_absent(&self) -> bool {
        false
    }
}

/// Takes bytes as they are written.
pub(crate) type Stream<'a> = &'a mut dyn FnMut(&[u8]);

/// Fills a buffer, and goes on counting past its end, so that one pass also measures.
pub struct Sink<'a> {
    buffer: &'a mut [u8],
    len: usize,
    stream: Option<Stream<'a>>,
}

impl<'a> Sink<'a> {
    pub(crate) fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0, stream: None }
    }

    /// A sink that keeps nothing, and passes everything on.
    pub(crate) fn onto(stream: Stream<'a>) -> Self {
        Self { buffer: &mut [], len: 0, stream: Some(stream) }
    }

    pub(crate) fn measure(value: &dyn Writable) -> usize {
        Sink::fill(&mut [], value)
    }

    /// Writes a value and returns its length. If that exceeds `buffer`, nothing useful was written.
    pub(crate) fn fill(buffer: &mut [u8], value: &dyn Writable) -> usize {
        let mut sink = Sink::new(buffer);
        value.write(&mut sink);
        sink.len
    }

    #[cfg_attr(feature = "heap", inline)]
    pub(crate) fn put_raw(&mut self, bytes: &[u8]) {
        let end = self.len + bytes.len();
        if let Some(place) = self.buffer.get_mut(self.len..end) {
            place.copy_from_slice(bytes);
        } else if let Some(stream) = &mut self.stream {
            stream(bytes);
        }
        self.len = end;
    }

    /// Writes a first byte, and then the last `width` bytes of a number.
    fn put_bits(&mut self, first_byte: u8, width: usize, bits: u64) {
        // One store of a fixed width spares a host two calls. What it leaves behind is past the end.
        #[cfg(feature = "heap")]
        if let Some([first, rest @ ..]) =
            self.buffer.get_mut(self.len..).and_then(<[u8]>::first_chunk_mut::<9>)
        {
            (*first, *rest) =
                (first_byte, (bits << (8 * (size_of::<u64>() - width))).to_be_bytes());
            self.len += 1 + width;
            return;
        }
        self.put_raw(&[first_byte]);
        self.put_raw(&bits.to_be_bytes()[size_of::<u64>() - width..]);
    }

    fn put_head(&mut self, major: Major, number: u64) {
        let doublings = match u32::try_from(number) {
            Ok(short) if short < major::FIRST_LONG.into() => {
                return self.put_raw(&[major | short as u8]);
            }
            Ok(..=0xff) => 0,
            Ok(..=0xffff) => 1,
            Ok(_) => 2,
            Err(_) => 3,
        };
        self.put_bits(major | (major::FIRST_LONG + doublings), 1 << doublings, number);
    }

    fn put_string(&mut self, major: Major, bytes: &[u8]) {
        self.put_head(major, bytes.len() as u64);
        self.put_raw(bytes);
    }

    pub(crate) fn put_array_head(&mut self, len: usize) {
        self.put_head(major::ARRAY, len as u64);
    }

    pub(crate) fn put_fields(&mut self, mut fields: &[&dyn Writable]) {
        while let [others @ .., last] = fields
            && last.is_absent()
        {
            fields = others;
        }
        self.put_array_head(fields.len());
        fields.iter().for_each(|field| field.write(self));
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }
}

macro_rules! writable {
    ($($($type:ty),* => |$value:ident, $to:ident| $write:expr;)*) => {$($(
        impl Writable for $type {
            fn write(&self, $to: &mut Sink<'_>) {
                let $value = *self;
                $write;
            }
        }
    )*)*};
}

writable! {
    u8, u16, u32, u64, usize => |number, to| to.put_head(major::UNSIGNED, number as u64);
    NonZeroU16 => |number, to| number.get().write(to);
    i8, i16, i32 => |number, to| i64::from(number).write(to);
    i64 => |number, to| match u64::try_from(number) {
        Ok(number) => to.put_head(major::UNSIGNED, number),
        Err(_) => to.put_head(major::NEGATIVE, !number.cast_unsigned()),
    };
    bool => |truth, to| to.put_raw(&[if truth { major::TRUE } else { major::FALSE }]);
    f32 => |number, to| to.put_bits(major::F32, size_of::<f32>(), number.to_bits().into());
    f64 => |number, to| to.put_bits(major::F64, size_of::<f64>(), number.to_bits());
    &[u8] => |bytes, to| to.put_string(major::BYTES, bytes);
    &str => |text, to| to.put_string(major::TEXT, text.as_bytes());
}

impl<T: Writable> Writable for Option<T> {
    fn write(&self, to: &mut Sink<'_>) {
        match self {
            Some(value) => value.write(to),
            None => to.put_raw(&[major::NULL]),
        }
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }
}
