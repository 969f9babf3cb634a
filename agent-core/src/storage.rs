//! Where machines get their memory.
//!
//! A machine takes everything it will ever need when it is built, sized by its role. Firmware
//! lends it an [`Arena`], a host the heap, and [`Tally`] runs the same constructor only to add up
//! the sizes, so that the sum which `check` prints cannot drift from the truth.

use core::convert::Infallible;
use core::ops::DerefMut;

use bytemuck::Pod;

const WORD_BYTES: usize = size_of::<u64>();

/// A source of zeroed memory.
pub trait Storage: sealed::Sealed {
    /// A run of plain values whose length is fixed when it is taken.
    type Slice<T: Pod>: DerefMut<Target = [T]>;
    /// A list of machines, such as a device's sites.
    type List<T>: Default + DerefMut<Target = [T]>;
    /// Why memory was refused.
    type Full;

    /// Takes `len` zeroed values.
    fn take<T: Pod>(&mut self, len: usize) -> Result<Self::Slice<T>, Self::Full>;

    /// Appends to a list.
    fn push<T>(list: &mut Self::List<T>, item: T) -> Result<(), Self::Full>;
}

mod sealed {
    pub trait Sealed {}
}

fn words_for<T>(len: usize) -> usize {
    len.saturating_mul(size_of::<T>()).div_ceil(WORD_BYTES)
}

/// Storage cut from a buffer, for a device of at most `N` tasks with at most `N` sites each.
///
/// Nothing is given back. To reuse the buffer, drop the device and start a new arena.
#[derive(Debug)]
pub struct Arena<'a, const N: usize = 1> {
    free: &'a mut [u64],
}

/// An [`Arena`] has no room left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArenaFull;

impl<'a, const N: usize> Arena<'a, N> {
    /// An arena over `buffer`, whatever it holds now.
    pub fn new(buffer: &'a mut [u64]) -> Self {
        Self { free: buffer }
    }
}

impl<const N: usize> sealed::Sealed for Arena<'_, N> {}

impl<'a, const N: usize> Storage for Arena<'a, N> {
    type Slice<T: Pod> = &'a mut [T];
    type List<T> = heapless::Vec<T, N>;
    type Full = ArenaFull;

    fn take<T: Pod>(&mut self, len: usize) -> Result<&'a mut [T], ArenaFull> {
        let words = self.free.split_off_mut(..words_for::<T>(len)).ok_or(ArenaFull)?;
        words.fill(0);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
        bytemuck::try_cast_slice_mut(&mut bytes[..len * size_of::<T>()]).map_err(|_| ArenaFull)
    }

    fn push<T>(list: &mut heapless::Vec<T, N>, item: T) -> Result<(), ArenaFull> {
        list.push(item).map_err(|_| ArenaFull)
    }
}

/// Counts what an [`Arena`] would hand out. What is built on it is empty and must not be run.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) bytes: usize,
}

impl sealed::Sealed for Tally {}

impl Storage for Tally {
    type Slice<T: Pod> = &'static mut [T];
    type List<T> = heapless::Vec<T, 0>;
    type Full = Infallible;

    fn take<T: Pod>(&mut self, len: usize) -> Result<&'static mut [T], Infallible> {
        self.bytes = self.bytes.saturating_add(words_for::<T>(len).saturating_mul(WORD_BYTES));
        Ok(&mut [])
    }

    fn push<T>(_: &mut heapless::Vec<T, 0>, _: T) -> Result<(), Infallible> {
        Ok(())
    }
}

/// Storage from the host's allocator.
#[cfg(feature = "heap")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Heap;

#[cfg(feature = "heap")]
impl sealed::Sealed for Heap {}

#[cfg(feature = "heap")]
impl Storage for Heap {
    type Slice<T: Pod> = alloc::boxed::Box<[T]>;
    type List<T> = alloc::vec::Vec<T>;
    type Full = Infallible;

    fn take<T: Pod>(&mut self, len: usize) -> Result<Self::Slice<T>, Infallible> {
        Ok(bytemuck::zeroed_slice_box(len))
    }

    fn push<T>(list: &mut Self::List<T>, item: T) -> Result<(), Infallible> {
        list.push(item);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arena_zeroes_what_it_lends_and_keeps_the_rest_after_a_refusal() {
        let mut buffer = [u64::MAX; 3];
        let mut arena = Arena::<1>::new(&mut buffer);
        assert_eq!(arena.take::<u16>(5).unwrap(), [0; 5]);
        assert_eq!(arena.take::<u8>(9), Err(ArenaFull));
        assert_eq!(arena.take::<f64>(usize::MAX), Err(ArenaFull));
        assert_eq!(arena.take::<f32>(2).unwrap(), [0.0; 2]);
    }
}
