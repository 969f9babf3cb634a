//! A feature's recent mean and standard deviation, which follow drift.

use bytemuck::{Pod, Zeroable};

use super::reading::Reading;

/// The mean is plain up to this many values, and then exponential with this time constant.
const HORIZON: f64 = 4096.0;
/// A value counts as at most this many deviations off, or one glitch would silence a site for days.
pub(super) const MAX_DEVIATIONS: f32 = 16.0;

/// An exponentially weighted mean and variance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Spread {
    count: f64,
    mean: f64,
    variance: f64,
}

crate::stored!(Spread { count, mean, variance });

impl Spread {
    /// Counts a reading, unless it is missing or a word.
    pub fn add(&mut self, reading: Reading) {
        let Some(value) = reading.quantity() else { return };
        let size = self.mean().abs();
        if self.count == 1.0 && (value - self.mean()).abs() > MAX_DEVIATIONS * size.min(value.abs())
        {
            // Either of the two may be a glitch, so it waits for two that agree.
            *self = Self::default();
        }
        self.count = (self.count + 1.0).min(HORIZON);
        let reach = match self.deviation() {
            _ if self.count <= 2.0 => f32::MAX,
            0.0 if size == 0.0 => 1.0,
            0.0 => size,
            deviation => MAX_DEVIATIONS * deviation,
        };
        let gap = (f64::from(value) - self.mean).clamp(-f64::from(reach), reach.into());
        let step = 1.0 / self.count;
        self.mean += step * gap;
        self.variance = (1.0 - step) * (self.variance + step * gap * gap);
    }

    /// The mean, or 0 of nothing.
    #[inline]
    pub fn mean(&self) -> f32 {
        self.mean as f32
    }

    /// The standard deviation, or 0 of nothing.
    pub fn deviation(&self) -> f32 {
        libm::sqrtf(self.variance as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(spread: &mut Spread, count: u32, [low, high]: [f32; 2]) -> (f32, f32) {
        (0..count)
            .for_each(|step| spread.add(Reading::new(if step % 2 == 0 { low } else { high })));
        (spread.mean(), spread.deviation())
    }

    #[test]
    fn it_still_follows_a_change_after_more_than_2_to_the_24_values() {
        let mut spread = Spread::default();
        after(&mut spread, (1 << 24) + 2, [9.0, 11.0]);
        let (mean, deviation) = after(&mut spread, 100_000, [990.0, 1_010.0]);
        assert!((mean - 1_000.0).abs() < 0.1 && (deviation - 10.0).abs() < 0.1, "{spread:?}");
    }

    #[test]
    fn one_glitch_barely_moves_it_and_a_missing_value_not_at_all() {
        let mut spread = Spread::default();
        let before = after(&mut spread, 5_000, [9.0, 11.0]);
        assert_eq!(after(&mut spread, 1, [f32::NAN; 2]), before);
        assert!(after(&mut spread, 1, [1e9; 2]).1 < 1.05);
    }

    #[test]
    fn a_glitch_among_the_first_values_or_after_constant_ones_does_no_lasting_harm() {
        for (calm, glitch) in [(0, 1e6), (1, 1e6), (1, 0.0), (2, 4.3e9), (3, -1e9), (400, 4.3e9)] {
            for start in [[500.0; 2], [499.0, 501.0]] {
                let mut spread = Spread::default();
                after(&mut spread, calm, start);
                after(&mut spread, 1, [glitch; 2]);
                let (_, deviation) = after(&mut spread, 2_000, [400.0, 600.0]);
                assert!((80.0..110.0).contains(&deviation), "{deviation} after {calm} values");
            }
        }
    }
}
