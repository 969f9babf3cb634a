//! Lists that are read where they lie, since there is no allocator to copy them to.

use core::fmt;
use core::marker::PhantomData;

use super::hosted::with_minicbor;
use super::layout::on_wire;
use super::reader::{Readable, Reader};
use super::sink::{Sink, Writable};

/// A CBOR array whose items were checked on arrival, and are decoded again as they are needed.
#[derive(Clone, Copy)]
pub struct List<'a, T> {
    /// The items of a list that was made here. Only a host makes any.
    #[cfg(feature = "heap")]
    made: &'a [T],
    encoded: &'a [u8],
    len: usize,
    item: PhantomData<T>,
}

impl<'a, T> List<'a, T> {
    /// A list to be sent.
    #[cfg(feature = "heap")]
    pub fn of(items: &'a [T]) -> Self {
        Self { made: items, ..Self::encoded(items.len(), &[]) }
    }

    fn encoded(len: usize, encoded: &'a [u8]) -> Self {
        Self {
            #[cfg(feature = "heap")]
            made: &[],
            encoded,
            len,
            item: PhantomData,
        }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<'a, T: Copy + Readable<'a>> List<'a, T> {
    /// The items in order.
    pub fn iter(&self) -> impl Iterator<Item = T> + Clone + use<'a, T> {
        let mut rest = *self;
        core::iter::from_fn(move || rest.pop_first())
    }

    /// Takes the first item off.
    #[inline(never)]
    pub(crate) fn pop_first(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        #[cfg(feature = "heap")]
        if let Some(made) = self.made.split_off_first() {
            return Some(*made);
        }
        let mut reader = Reader::new(self.encoded);
        let item = T::read(&mut reader);
        self.encoded = reader.rest();
        Some(item)
    }
}

impl<T> Default for List<'_, T> {
    fn default() -> Self {
        Self::encoded(0, &[])
    }
}

impl<'a, T: Copy + Readable<'a> + PartialEq> PartialEq for List<'a, T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a, T: Copy + Readable<'a> + fmt::Debug> fmt::Debug for List<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<'a, T: Copy + Readable<'a> + Writable> Writable for List<'a, T> {
    fn write(&self, to: &mut Sink<'_>) {
        to.put_array_head(self.len);
        self.iter().for_each(|item| item.write(to));
    }
}

impl<'a, T: Readable<'a>> Readable<'a> for List<'a, T> {
    fn read(from: &mut Reader<'a>) -> Self {
        let (len, encoded) = from.list(|item| drop(T::read(item)));
        Self::encoded(len, encoded)
    }
}

with_minicbor!(List<'a, T> where T);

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

on_wire!(Floats<'a>, |self, to| self.0.as_flattened().write(to), |from| {
    let (floats, part) = <&[u8]>::read(from).as_chunks();
    from.require(part.is_empty());
    Self(floats)
});
