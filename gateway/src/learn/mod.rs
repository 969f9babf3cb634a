//! The online learners that are too large for a device.

mod adaptive;
mod adwin;
mod ensemble;

pub(crate) use adaptive::Forest;
pub(crate) use adwin::{Adwin, Shift};
pub(crate) use ensemble::{Ensemble, Judgement, Mixer, cross_validate, is_blank, likeliest};

use fastrand::Rng;
use fogline_core::internal::{Loader, Restored, Saver, Stored};

/// A seeded random generator that goes into snapshots.
#[derive(Clone, Debug)]
pub(crate) struct Dice(pub Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    /// A place among `count`. It is drawn in 32 bits, so that every gateway draws alike.
    pub fn below(&mut self, count: usize) -> usize {
        self.0.u32(..count as u32) as usize
    }

    /// Knuth's method, which suits a small mean. `chance_of_zero` is e to the minus mean.
    pub fn poisson(&mut self, chance_of_zero: f64) -> u32 {
        let products =
            std::iter::successors(Some(self.0.f64()), |product| Some(product * self.0.f64()));
        products.take_while(|product| *product > chance_of_zero).count() as u32
    }

    /// A standard normal draw, by Box and Muller's transform.
    pub fn normal(&mut self) -> f64 {
        libm::sqrt(-2.0 * libm::log(1.0 - self.0.f64()))
            * libm::cos(std::f64::consts::TAU * self.0.f64())
    }
}

impl Default for Dice {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Stored for Dice {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self.0.get_seed());
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        from.get().map(|seed| self.0.seed(seed))
    }
}

#[cfg(test)]
mod tests {
    use fogline_core::internal::Gaussian;

    use super::*;

    #[test]
    fn the_draws_have_their_mean_and_variance() {
        let mut dice = Dice::new(1);
        let (mut poisson, mut normal) = (Gaussian::default(), Gaussian::default());
        for _ in 0..100_000 {
            poisson.add(dice.poisson(libm::exp(-6.0)) as f32, 1.0);
            normal.add(dice.normal() as f32, 1.0);
        }
        let moments = [poisson.mean(), poisson.variance(), normal.mean(), normal.variance()];
        assert_eq!(moments.map(|moment| (moment * 10.0).round() / 10.0), [6.0, 6.0, 0.0, 1.0]);
    }
}
