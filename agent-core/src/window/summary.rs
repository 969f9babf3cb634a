//! The running statistics of a block of samples.
//!
//! Moments are kept about their means and in 64 bits, so a large level does not cancel a small spread.

use bytemuck::{Pod, Zeroable};

use super::feature::Operation;
use crate::learn::Reading;

/// An operation uses only the first [`words`](Self::words) fields, and only those are stored.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockSummary {
    count: f64,
    /// The extreme, the sum, or the mean.
    level: f64,
    /// The sum of the products of deviations: the sample's with itself, or with its tick's.
    moment: f64,
    mean_tick: f64,
    tick_moment: f64,
}

impl BlockSummary {
    pub fn words(operation: Operation) -> usize {
        match operation {
            Operation::Slope => 5,
            Operation::Spread => 3,
            _ => 2,
        }
    }

    pub fn load(words: &[f64]) -> Self {
        let mut all = [0.0; 5];
        all.iter_mut().zip(words).for_each(|(place, word)| *place = *word);
        bytemuck::cast(all)
    }

    pub fn store(self, words: &mut [f64]) {
        words
            .iter_mut()
            .zip(bytemuck::cast::<_, [f64; 5]>(self))
            .for_each(|(place, word)| *place = word);
    }

    pub fn of_sample(operation: Operation, value: f64, tick: f64) -> Self {
        let is_squared = matches!(operation, Operation::Rms | Operation::Band { .. });
        let level = if is_squared { value * value } else { value };
        Self { count: 1.0, level, mean_tick: tick, ..Self::default() }
    }

    /// The same samples, so many ticks earlier.
    pub fn earlier(self, ticks: f64) -> Self {
        Self { mean_tick: self.mean_tick - ticks, ..self }
    }

    /// Takes in other samples, by the pairwise update of Chan, Golub and LeVeque.
    pub fn merge(&mut self, operation: Operation, other: Self) {
        if other.count == 0.0 {
            return;
        } else if self.count == 0.0 {
            *self = other;
            return;
        }
        let count = self.count + other.count;
        match operation {
            Operation::Mean | Operation::Rms | Operation::Band { .. } => self.level += other.level,
            Operation::Minimum | Operation::Maximum => {
                if (other.level > self.level) == (operation == Operation::Maximum) {
                    self.level = other.level;
                }
            }
            Operation::Spread | Operation::Slope => {
                let (share, gap) = (other.count / count, other.level - self.level);
                let mut partner = gap;
                if operation == Operation::Slope {
                    partner = other.mean_tick - self.mean_tick;
                    self.tick_moment += other.tick_moment + partner * partner * self.count * share;
                    self.mean_tick += partner * share;
                }
                self.moment += other.moment + gap * partner * self.count * share;
                self.level += gap * share;
            }
        }
        self.count = count;
    }

    pub fn value(self, operation: Operation, rate_hz: f32) -> Reading {
        let needed = if Self::words(operation) > 2 { 2.0 } else { 1.0 };
        if self.count < needed {
            return Reading::MISSING;
        }
        Reading::new(match operation {
            Operation::Minimum | Operation::Maximum => self.level as f32,
            Operation::Mean | Operation::Band { .. } => (self.level / self.count) as f32,
            Operation::Rms => libm::sqrtf((self.level / self.count) as f32),
            Operation::Spread => libm::sqrtf((self.moment / self.count) as f32),
            Operation::Slope => (self.moment / self.tick_moment) as f32 * rate_hz,
        })
    }
}
