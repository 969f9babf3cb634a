//! The classifier behind `codes`, `votes` and the baselines: five experts under one mixer.
//!
//! It holds no memory until its first label, and judging allocates nothing after the first time.

mod cross_validation;
mod cut;
mod cut_scorer;
mod examples;
mod experts;
mod forest;
mod leaf_cache;
mod linear;
mod mixer;
mod rolling_forest;
mod scores;
#[cfg(test)]
mod tests;
mod tree;
mod tree_builder;

use std::ops::Range;

use fogline_core::Reading;
use fogline_core::learn::{Class, Vote};
use fogline_core::snapshot::{Loader, Restored, Saver, Stored};

pub(crate) use self::cross_validation::cross_validate;
use self::examples::ExampleBuffer;
use self::experts::{Experts, SHORT_MEMORY_DIVISOR};
pub use self::mixer::Mixer;
use self::rolling_forest::RollingForest;
pub use self::scores::likeliest;

/// How many labels back the forests look, where memory allows.
const LONG_MEMORY: usize = 8_192;
const LEAST_MEMORY: usize = 64;
const GROVES: usize = 3;

pub struct Ensemble {
    features: usize,
    classes: usize,
    /// How many labels back the forests look.
    horizon: usize,
    seed: u64,
    taught: Option<Box<Taught>>,
}

struct Taught {
    experts: Experts,
    /// The last that was asked for, and scratch for a second.
    judgements: [Inference; 2],
}

/// What the ensemble makes of a record.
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
        let example_bytes = RollingForest::reach(ExampleBuffer::bytes_per_example(features))
            + leaf_bytes
            + leaf_bytes.div_ceil(SHORT_MEMORY_DIVISOR);
        let horizon = (max_bytes / example_bytes).clamp(LEAST_MEMORY, LONG_MEMORY);
        Self { features, classes, horizon, seed, taught: None }
    }

    fn experts(&self) -> Option<&Experts> {
        self.taught.as_ref().map(|taught| &taught.experts)
    }

    fn summon_experts(&mut self) -> &mut Experts {
        let taught = self.taught.get_or_insert_with(|| {
            let experts = Experts::new(self.features, self.classes, self.horizon, self.seed);
            Box::new(Taught { experts, judgements: Default::default() })
        });
        &mut taught.experts
    }

    /// `None` before the first label, or if every reading is missing.
    pub fn judge(&mut self, record: &[Reading]) -> Option<&Inference> {
        let Taught { experts, judgements: [judgement, _] } =
            self.taught.as_deref_mut().filter(|_| !is_blank(record))?;
        experts.judge(record, judgement);
        Some(judgement)
    }

    /// The accuracy that would be lost, as the last judgement has it, by deciding on other readings.
    pub fn regret(&mut self, instead: &[Reading]) -> Option<f32> {
        let Taught { experts, judgements: [Inference { probabilities, .. }, second] } =
            self.taught.as_deref_mut().filter(|_| !is_blank(instead))?;
        experts.judge(instead, second);
        let [best, chosen] = [&*probabilities, &second.probabilities].map(|it| likeliest(it));
        Some(probabilities.get(best)? - probabilities.get(chosen)?)
    }

    /// What some of a record's readings point to by themselves. Only naive Bayes can leave the rest out.
    pub fn vote_on(&self, record: &[Reading], features: Range<usize>) -> Option<Vote> {
        let part = &record[features.clone()];
        let (experts, mut scores) =
            (self.experts().filter(|_| !is_blank(part))?, vec![0.0; self.classes]);
        let before = std::iter::repeat_n(Reading::MISSING, features.start);
        experts.ask_bayes(before.chain(part.iter().copied()), &mut scores);
        Vote::from_scores(&scores)
    }

    /// `opinions` are those of the record's [`Inference`], or empty if it had none.
    pub fn learn(&mut self, record: &[Reading], opinions: &[f32], class: Class) {
        if !is_blank(record) {
            self.summon_experts().learn(record, opinions, class);
        }
    }

    /// The labelled records that it remembers, oldest first.
    pub fn examples(&self) -> impl ExactSizeIterator<Item = (&[Reading], Class)> {
        static NONE: ExampleBuffer = ExampleBuffer::new(0, 0, 0);
        let memory = self.experts().map_or(&NONE, |experts| &experts.memory);
        let examples = (0..memory.len().min(self.horizon)).rev().map(|age| memory.get(age));
        examples.map(|example| (memory.record(example), example.class))
    }

    /// How much the forests lean on a feature, in no particular unit.
    pub fn importance(&self, feature: usize) -> f32 {
        let groves = self.experts().into_iter().flat_map(|experts| &experts.groves);
        groves.map(|grove| grove.importance(feature)).sum()
    }
}

impl Stored for Ensemble {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self.taught.is_some());
        match self.experts() {
            Some(experts) => experts.save(out),
            None => out.put(self.seed),
        }
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        self.taught = None;
        match from.get()? {
            true => self.summon_experts().restore(from),
            false => from.get().map(|seed| self.seed = seed),
        }
    }
}

pub fn is_blank(readings: &[Reading]) -> bool {
    readings.iter().all(|reading| reading.get().is_none())
}
