//! A running mean and variance.

use bytemuck::{Pod, Zeroable};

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
