//! Reads CBOR of definite lengths, in little code.
//!
//! A [`Reader`] remembers its first fault and then yields zeros, so a message is read field by
//! field without a branch, and judged once at its end.

use core::num::NonZeroU16;

use super::major::{self, Major};

/// Why bytes were not understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// They are no message of any version.
    Malformed,
    /// Their tag is of another kind of message, or of a later release.
    UnknownTag,
}

/// Has a layout on the wire, and can be read from it.
pub trait Readable<'a> {
    /// Reads one item. After a fault, the result means nothing.
    fn read(from: &mut Reader<'a>) -> Self;
}

/// Reads one message, which must fill `bytes`.
pub(crate) fn read<'a, T: Readable<'a>>(bytes: &'a [u8]) -> Result<T, Unreadable> {
    let mut reader = Reader::new(bytes);
    let message = T::read(&mut reader);
    reader.require(reader.rest.is_empty());
    reader.verdict().map(|()| message)
}

/// See the module's description.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    rest: &'a [u8],
    /// The items that the open array still has.
    left: usize,
    fault: Option<Unreadable>,
}

/// What is left of the array around an open one.
#[must_use]
pub(crate) struct Outer(usize);

impl<'a> Reader<'a> {
    /// A reader of one item after another.
    pub(crate) const fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, left: usize::MAX, fault: None }
    }

    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Whether the open array has items left.
    pub(crate) fn has_more(&self) -> bool {
        self.left > 0
    }

    pub(crate) fn verdict(&self) -> Result<(), Unreadable> {
        self.fault.map_or(Ok(()), Err)
    }

    #[inline(never)]
    #[cfg_attr(feature = "heap", cold)]
    pub(crate) fn fail(&mut self, fault: Unreadable) {
        (self.rest, self.left) = (&[], 0);
        self.fault.get_or_insert(fault);
    }

    #[cfg_attr(not(feature = "heap"), inline(never))]
    #[cfg_attr(feature = "heap", inline)]
    pub(crate) fn require(&mut self, holds: bool) {
        if !holds {
            self.fail(Unreadable::Malformed);
        }
    }

    fn take(&mut self, len: usize) -> &'a [u8] {
        self.require(len <= self.rest.len());
        self.rest.split_off(..len).unwrap_or_default()
    }

    /// The next item's first byte. A field that an earlier release did not have is null.
    fn peek(&self) -> u8 {
        self.rest.first().copied().filter(|_| self.left > 0).unwrap_or(major::NULL)
    }

    pub(crate) fn is_at(&self, major: Major) -> bool {
        self.peek() & major::MASK == major
    }

    /// Takes an item's first byte and the number that goes with it.
    #[cfg(feature = "heap")]
    #[inline(always)]
    fn head(&mut self) -> u64 {
        // A host has room for the usual lengths to be spelled out wherever a number is read.
        let (number, rest) = match (self.peek() & !major::MASK, self.rest) {
            _ if self.left == 0 => return self.any_head(),
            (short @ ..major::FIRST_LONG, [_, rest @ ..]) => (short.into(), rest),
            (24, [_, a, rest @ ..]) => (u32::from(*a), rest),
            (25, [_, a, b, rest @ ..]) => (u32::from_be_bytes([0, 0, *a, *b]), rest),
            (26, [_, a, b, c, d, rest @ ..]) => (u32::from_be_bytes([*a, *b, *c, *d]), rest),
            _ => return self.any_head(),
        };
        (self.rest, self.left) = (rest, self.left - 1);
        number.into()
    }

    #[cfg(not(feature = "heap"))]
    fn head(&mut self) -> u64 {
        self.any_head()
    }

    fn any_head(&mut self) -> u64 {
        let short = self.peek() & !major::MASK;
        self.require(self.left > 0 && short < major::FIRST_LONG + 4);
        self.left = self.left.saturating_sub(1);
        self.take(1);
        match short.checked_sub(major::FIRST_LONG) {
            None => short.into(),
            Some(doublings) => (self.take(1 << doublings).iter())
                .fold(0, |number, byte| number << 8 | u64::from(*byte)),
        }
    }

    /// The number of an item of this type, which may be at most `most`.
    #[cfg_attr(feature = "heap", inline)]
    fn number(&mut self, major: Major, most: usize) -> usize {
        self.require(self.is_at(major));
        let number = usize::try_from(self.head()).ok().filter(|number| *number <= most);
        self.require(number.is_some());
        number.unwrap_or(0)
    }

    /// Nothing is longer than the bytes that are left, since every item takes one.
    fn length(&mut self, major: Major) -> usize {
        self.number(major, self.rest.len())
    }

    fn string(&mut self, major: Major) -> &'a [u8] {
        let len = self.length(major);
        self.take(len)
    }

    fn bits(&mut self, first_byte: u8) -> u64 {
        self.require(self.peek() == first_byte);
        self.head()
    }

    /// Passes over one item. It keeps a count, not a stack, so no depth of nesting can exhaust anything.
    pub(crate) fn skip(&mut self) {
        self.require(self.left > 0);
        let after = core::mem::replace(&mut self.left, 1).saturating_sub(1);
        while self.left > 0 {
            let major = self.peek() & major::MASK;
            let inside = match major {
                major::ARRAY => self.length(major),
                major::MAP => 2 * self.length(major),
                major::BYTES | major::TEXT => {
                    self.string(major);
                    0
                }
                _ => {
                    self.head();
                    usize::from(major == major::TAG)
                }
            };
            self.left = self.left.saturating_add(inside);
        }
        self.resume(Outer(after));
    }

    /// Enters an array, whose items are read next.
    pub(crate) fn open(&mut self) -> Outer {
        let items = self.length(major::ARRAY);
        Outer(core::mem::replace(&mut self.left, items))
    }

    /// Leaves an array, and skips the fields that a later release has added.
    pub(crate) fn close(&mut self, outer: Outer) {
        while self.left > 0 {
            self.skip();
        }
        self.resume(outer);
    }

    fn resume(&mut self, Outer(left): Outer) {
        self.left = if self.fault.is_none() { left } else { 0 };
    }

    /// Checks each item of an array, and returns their number and their bytes.
    pub(crate) fn list(&mut self, check: fn(&mut Self)) -> (usize, &'a [u8]) {
        let outer = self.open();
        let (len, items) = (self.left, self.rest);
        while self.left > 0 {
            check(self);
        }
        self.resume(outer);
        (len, items.get(..items.len() - self.rest.len()).unwrap_or_default())
    }

    /// Takes a null, if that is next.
    fn take_null(&mut self) -> bool {
        let is_null = self.peek() == major::NULL;
        if is_null && self.left > 0 {
            self.head();
        }
        is_null
    }

    /// If only an unknown tag has gone wrong since `start`, skips the item that holds it.
    fn forgive_unknown(&mut self, start: &Self) -> bool {
        let is_unknown = self.fault == Some(Unreadable::UnknownTag);
        if is_unknown {
            *self = *start;
            self.skip();
        }
        is_unknown
    }
}

macro_rules! readable_unsigned {
    ($($number:ty),*) => {$(
        impl Readable<'_> for $number {
            fn read(from: &mut Reader<'_>) -> Self {
                from.number(major::UNSIGNED, Self::MAX as usize) as Self
            }
        }
    )*};
}

readable_unsigned!(u8, u16, u32, usize);

impl Readable<'_> for u64 {
    fn read(from: &mut Reader<'_>) -> Self {
        from.require(from.is_at(major::UNSIGNED));
        from.head()
    }
}

impl Readable<'_> for i64 {
    fn read(from: &mut Reader<'_>) -> Self {
        let is_negative = from.is_at(major::NEGATIVE);
        from.require(is_negative || from.is_at(major::UNSIGNED));
        let magnitude = from.head().cast_signed();
        from.require(magnitude >= 0);
        if is_negative { !magnitude } else { magnitude }
    }
}

macro_rules! readable_within {
    ($($number:ty: $wider:ty, else $stand_in:expr;)*) => {$(
        impl Readable<'_> for $number {
            fn read(from: &mut Reader<'_>) -> Self {
                let number = Self::try_from(<$wider>::read(from));
                from.require(number.is_ok());
                number.unwrap_or($stand_in)
            }
        }
    )*};
}

readable_within! {
    i8: i64, else 0;
    i16: i64, else 0;
    i32: i64, else 0;
    NonZeroU16: u16, else Self::MIN;
}

impl Readable<'_> for bool {
    fn read(from: &mut Reader<'_>) -> Self {
        let is_true = from.peek() == major::TRUE;
        from.bits(if is_true { major::TRUE } else { major::FALSE });
        is_true
    }
}

impl Readable<'_> for f32 {
    fn read(from: &mut Reader<'_>) -> Self {
        Self::from_bits(from.bits(major::F32) as u32)
    }
}

impl Readable<'_> for f64 {
    fn read(from: &mut Reader<'_>) -> Self {
        Self::from_bits(from.bits(major::F64))
    }
}

impl<'a> Readable<'a> for &'a [u8] {
    fn read(from: &mut Reader<'a>) -> Self {
        from.string(major::BYTES)
    }
}

impl<'a> Readable<'a> for &'a str {
    fn read(from: &mut Reader<'a>) -> Self {
        let text = str::from_utf8(from.string(major::TEXT));
        from.require(text.is_ok());
        text.unwrap_or_default()
    }
}

/// A value that holds an unknown tag is read as none.
impl<'a, T: Readable<'a>> Readable<'a> for Option<T> {
    fn read(from: &mut Reader<'a>) -> Self {
        if from.take_null() {
            return None;
        }
        let start = *from;
        Some(T::read(from)).filter(|_| !from.forgive_unknown(&start))
    }
}
