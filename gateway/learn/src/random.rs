//! Random draws that a seed repeats.

use fastrand::Rng;

/// A seeded random generator that goes into snapshots.
#[derive(Clone, Debug)]
pub struct SeededRng(pub Rng);

impl SeededRng {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    /// An index below `count`. It is drawn in 32 bits, so that every gateway draws alike.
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

impl Default for SeededRng {
    fn default() -> Self {
        Self::new(0)
    }
}
