//! A running mean and variance.

use bytemuck::{Pod, Zeroable};

use super::spread::MAX_DEVIATIONS;

/// How far a feature that has only been 0 may jump, as a light does when it is switched on.
const REACH_FROM_ZERO: f32 = 1_000.0;
/// A first value that is this many times the second was a glitch.
const FIRST_GLITCH_RATIO: f32 = 1_000.0;

/// Weighted moments by Welford's method, in `f64` because an `f32` stops counting at 2^24.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Gaussian {
    weight: f64,
    mean: f64,
    squared_deviations: f64,
}

crate::stored!(Gaussian { weight, mean, squared_deviations });

impl Gaussian {
    /// Counts `value`, with a positive weight.
    #[inline]
    pub fn add(&mut self, value: f32, weight: f64) {
        let deviation = f64::from(value) - self.mean;
        self.weight += weight;
        self.mean += deviation * weight / self.weight;
        self.squared_deviations += weight * deviation * (f64::from(value) - self.mean);
    }

    /// Counts the nearest value that is no glitch, and returns whether that is `value` itself.
    pub(super) fn add_robustly(&mut self, value: f32, weight: f64) -> bool {
        if self.began_with_glitch(value) {
            *self = Self::default();
        }
        let credible = self.nearest_credible(value);
        self.add(credible, weight);
        credible == value
    }

    /// A change that lasts is soon within reach.
    fn nearest_credible(&self, value: f32) -> f32 {
        let (mean, variance) = (self.mean(), self.variance());
        let (gap, size) = (value - mean, mean.abs());
        if self.weight == 0.0 || gap * gap <= MAX_DEVIATIONS * MAX_DEVIATIONS * variance {
            return value;
        }
        let reach = match libm::sqrtf(variance) {
            0.0 if size == 0.0 => REACH_FROM_ZERO,
            // So few values say little of the spread.
            _ if self.weight < 8.0 => MAX_DEVIATIONS * (size + libm::sqrtf(variance)),
            deviation => size.max(MAX_DEVIATIONS * deviation),
        };
        if gap.abs() <= reach { value } else { mean + reach.copysign(gap) }
    }

    /// Whether it has only one value, which the next shows to have been a glitch.
    pub(super) fn began_with_glitch(&self, next: f32) -> bool {
        self.squared_deviations == 0.0
            && self.weight <= 1.0
            && self.mean().abs() > FIRST_GLITCH_RATIO * next.abs().max(1.0)
    }

    /// The total weight.
    #[inline]
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The mean, or 0 of nothing.
    #[inline]
    pub fn mean(&self) -> f32 {
        self.mean as f32
    }

    /// The sample variance, or 0 of fewer than two values.
    #[inline]
    pub fn variance(&self) -> f32 {
        if self.weight > 1.0 { (self.squared_deviations / (self.weight - 1.0)) as f32 } else { 0.0 }
    }
}

/// A normal distribution, ready to be evaluated.
#[derive(Clone, Copy, Debug)]
pub(super) struct Density {
    pub mean: f32,
    pub variance: f32,
    log_variance: f32,
}

impl Density {
    /// The variance must be positive.
    pub fn new(mean: f32, variance: f32) -> Self {
        Self { mean, variance, log_variance: libm::logf(variance) }
    }

    #[inline]
    pub fn log_at(self, value: f32) -> f32 {
        const LN_TAU: f32 = 1.837_877;
        let deviation = value - self.mean;
        -0.5 * (deviation * deviation / self.variance + self.log_variance + LN_TAU)
    }
}

/// The logarithm of a normal density. The variance must be positive.
pub(super) fn log_density(value: f32, mean: f32, variance: f32) -> f32 {
    Density::new(mean, variance).log_at(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_counts_like_repetition() {
        let mut gaussian = Gaussian::default();
        [(2.0, 1.0), (4.0, 3.0), (5.0, 2.0), (7.0, 1.0), (9.0, 1.0)]
            .into_iter()
            .for_each(|(value, weight)| gaussian.add(value, weight));
        assert_eq!((gaussian.mean(), gaussian.variance()), (5.0, 32.0 / 7.0));
    }

    #[test]
    fn the_mean_still_moves_after_two_to_the_24_samples() {
        let mut gaussian = Gaussian::default();
        gaussian.add(1000.0, f64::from(1 << 25));
        (0..1 << 20).for_each(|_| gaussian.add(1033.0, 1.0));
        assert_eq!(gaussian.weight(), f64::from(33 << 20));
        assert_eq!(gaussian.mean(), 1001.0);
    }
}
