//! One feature's value, or the lack of one.

use core::fmt;

use bytemuck::{Pod, Zeroable};

use crate::snapshot::{Loader, Restored, Saver, Stored};
use crate::wire::Floats;

/// A sensor's value, which is either a usable number or missing. It is never taken for zero.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Reading(f32);

impl Reading {
    /// No value.
    pub const MISSING: Self = Self(f32::NAN);

    /// The largest magnitude. The square of any difference still fits an `f32`.
    pub const LIMIT: f32 = 1e18;

    /// A reading of `value`, or a missing one if that is NaN or beyond [`LIMIT`](Self::LIMIT).
    pub fn new(value: f32) -> Self {
        Self(value).get().map_or(Self::MISSING, Self)
    }

    /// The value, unless it is missing.
    #[inline]
    pub fn get(self) -> Option<f32> {
        // Comparing bits is faster without an FPU. They sort as magnitudes do, with NaN last.
        (self.0.abs().to_bits() <= Self::LIMIT.to_bits()).then_some(self.0)
    }

    /// The value as an id, if it is a whole number that cannot have been rounded.
    pub fn as_id(self) -> Option<u64> {
        let (value, id) = self.get().map(|value| (value, value as u32))?;
        (id < 1 << f32::MANTISSA_DIGITS && id as f32 == value).then_some(id.into())
    }
}

impl<'a> Floats<'a> {
    /// Readings to be sent. A missing one goes as NaN.
    pub fn of_readings(readings: &'a [Reading]) -> Self {
        Self::of(bytemuck::cast_slice(readings))
    }

    /// The values as readings.
    pub fn readings(&self) -> impl ExactSizeIterator<Item = Reading> + use<'a> {
        self.iter().map(Reading::new)
    }
}

/// A missing reading gives NaN.
impl From<Reading> for f32 {
    #[inline]
    fn from(reading: Reading) -> Self {
        reading.0
    }
}

impl Default for Reading {
    fn default() -> Self {
        Self::MISSING
    }
}

impl PartialEq for Reading {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl fmt::Debug for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl Stored for Reading {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self.0);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        from.get().map(|value| *self = Self::new(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_usable_number_is_missing_and_its_neighbours_are_kept() {
        let values = [f32::NAN, 21.5, f32::INFINITY, -3e38, 0.0];
        let readings: Vec<_> = Floats::of(&values).readings().map(Reading::get).collect();
        assert_eq!(readings, [None, Some(21.5), None, None, Some(0.0)]);
    }
}
