//! Softmax regression on standardised features.

use fogline_core::internal::{Class, Spread};
use fogline_core::{Reading, stored};

use super::scores::{dot, softmax};

/// Large, so that this expert follows a change within a few labels. The forests are the slow ones.
const RATE: f32 = 0.3;
/// An outlier counts as this many deviations at most.
const CLIP: f32 = 3.0;

pub(super) struct Linear {
    spreads: Box<[Spread]>,
    /// For each class, a weight a feature and then a bias.
    weights: Box<[f32]>,
}

stored!(Linear { spreads, weights });

impl Linear {
    pub fn new(features: usize, classes: usize) -> Self {
        Self {
            spreads: vec![Spread::default(); features].into(),
            weights: vec![0.0; classes * (features + 1)].into(),
        }
    }

    /// A missing or constant feature adds nothing to any score.
    fn inputs(&self, record: &[Reading]) -> Vec<f32> {
        let standard = record
            .iter()
            .zip(&self.spreads)
            .map(|(&reading, spread)| (f32::from(reading) - spread.mean()) / spread.deviation());
        standard.map(|z| if z.is_nan() { 0.0 } else { z.clamp(-CLIP, CLIP) }).chain([1.0]).collect()
    }

    fn answer(&self, inputs: &[f32], scores: &mut [f32]) {
        scores
            .iter_mut()
            .zip(self.weights.chunks(inputs.len()))
            .for_each(|(score, weights)| *score = dot(weights, inputs));
        softmax(scores);
    }

    pub fn predict(&self, record: &[Reading], scores: &mut [f32]) {
        self.answer(&self.inputs(record), scores);
    }

    pub fn learn(&mut self, record: &[Reading], label: Class) {
        self.spreads.iter_mut().zip(record).for_each(|(spread, reading)| spread.add(*reading));
        let inputs = self.inputs(record);
        let mut scores = vec![0.0; self.weights.len() / inputs.len()];
        self.answer(&inputs, &mut scores);
        let rate = RATE / dot(&inputs, &inputs).sqrt();
        for (class, weights) in self.weights.chunks_mut(inputs.len()).enumerate() {
            let step = rate * (f32::from(class == label.index()) - scores[class]);
            weights.iter_mut().zip(&inputs).for_each(|(weight, input)| *weight += step * input);
        }
    }
}
