//! The classifier behind `codes`, `votes` and the baselines: five experts under one mixer.
//!
//! It allocates nothing until its first label, and only its first prediction allocates.

mod cross_validation;
mod cut;
mod cut_scorer;
mod examples;
mod experts;
mod forest;
mod leaf_cache;
mod linear;
mod mixer;
mod retraining;
mod rolling_forest;
mod scores;
mod stored;
#[cfg(test)]
mod tests;
mod tree;
mod tree_builder;

use std::ops::Range;

use fogline_core::Reading;
use fogline_core::learn::{Class, Vote};

pub(crate) use self::cross_validation::cross_validate;
use self::examples::ExampleBuffer;
use self::experts::{Experts, SHORT_WINDOW_DIVISOR};
pub use self::mixer::Mixer;
pub use self::retraining::{Retraining, TimedExample};
use self::rolling_forest::RollingForest;
pub use self::scores::likeliest;
pub use self::stored::{StoredEnsemble, StoredMixer};

/// How many labels back the forests look, where memory allows.
const LONG_WINDOW: usize = 8_192;
const MIN_WINDOW: usize = 64;
const FORESTS: usize = 3;

pub struct Ensemble {
    features: usize,
    classes: usize,
    /// How many labels back the forests look.
    horizon: usize,
    seed: u64,
    trained: Option<Box<Trained>>,
}

struct Trained {
    experts: Experts,
    /// The last prediction, and scratch for that of `regret`.
    inferences: [Inference; 2],
}

/// The ensemble's prediction for a record.
#[derive(Clone, Default)]
pub struct Inference {
    /// Calibrated, and adding up to 1.
    pub probabilities: Vec<f32>,
    /// Each expert's probabilities. The mixer learns from those that were given at the time, so a
    /// late label does not flatter an expert that has only just caught up.
    pub opinions: Vec<f32>,
}

impl Ensemble {
    /// To stay within `max_bytes`, it remembers fewer labels.
    pub fn new(features: usize, classes: usize, max_bytes: usize, seed: u64) -> Self {
        let leaf_bytes = RollingForest::bytes_per_example(classes);
        let example_bytes =
            RollingForest::buffer_capacity(ExampleBuffer::bytes_per_example(features))
                + leaf_bytes
                + leaf_bytes.div_ceil(SHORT_WINDOW_DIVISOR);
        let horizon = (max_bytes / example_bytes).clamp(MIN_WINDOW, LONG_WINDOW);
        Self { features, classes, horizon, seed, trained: None }
    }

    fn experts(&self) -> Option<&Experts> {
        self.trained.as_ref().map(|trained| &trained.experts)
    }

    fn experts_or_new(&mut self) -> &mut Experts {
        let trained = self.trained.get_or_insert_with(|| {
            let experts = Experts::new(self.features, self.classes, self.horizon, self.seed);
            Box::new(Trained { experts, inferences: Default::default() })
        });
        &mut trained.experts
    }

    /// `None` before the first label, or if every reading is missing.
    pub fn predict(&mut self, record: &[Reading]) -> Option<&Inference> {
        let Trained { experts, inferences: [inference, _] } =
            self.trained.as_deref_mut().filter(|_| !is_blank(record))?;
        experts.predict(record, inference);
        Some(inference)
    }

    /// The accuracy that would be lost, by the last prediction, by deciding on other readings.
    pub fn regret(&mut self, instead: &[Reading]) -> Option<f32> {
        let Trained { experts, inferences: [Inference { probabilities, .. }, second] } =
            self.trained.as_deref_mut().filter(|_| !is_blank(instead))?;
        experts.predict(instead, second);
        let [best, chosen] = [&*probabilities, &second.probabilities].map(|it| likeliest(it));
        Some(probabilities.get(best)? - probabilities.get(chosen)?)
    }

    /// A vote on some of a record's features alone. Only naive Bayes can leave the rest out.
    pub fn vote_on(&self, record: &[Reading], features: Range<usize>) -> Option<Vote> {
        let part = &record[features.clone()];
        let (experts, mut scores) =
            (self.experts().filter(|_| !is_blank(part))?, vec![0.0; self.classes]);
        let before = std::iter::repeat_n(Reading::MISSING, features.start);
        experts.predict_bayes(before.chain(part.iter().copied()), &mut scores);
        Vote::from_scores(&scores)
    }

    /// `opinions` are those of the record's [`Inference`], or empty if it had none.
    pub fn learn(&mut self, record: &[Reading], opinions: &[f32], class: Class) {
        if !is_blank(record) {
            self.experts_or_new().learn(record, opinions, class);
        }
    }

    /// The labelled records that it remembers, oldest first.
    pub fn examples(&self) -> impl ExactSizeIterator<Item = (&[Reading], Class)> {
        static NONE: ExampleBuffer = ExampleBuffer::new(0, 0, 0);
        let buffer = self.experts().map_or(&NONE, |experts| &experts.buffer);
        let examples = (0..buffer.len().min(self.horizon)).rev().map(|age| buffer.get(age));
        examples.map(|example| (buffer.record(example), example.class))
    }

    /// A feature's Gini importance, summed over all trees.
    pub fn importance(&self, feature: usize) -> f32 {
        let forests = self.experts().into_iter().flat_map(|experts| &experts.forests);
        forests.map(|forest| forest.importance(feature)).sum()
    }
}

pub fn is_blank(readings: &[Reading]) -> bool {
    readings.iter().all(|reading| reading.get().is_none())
}
