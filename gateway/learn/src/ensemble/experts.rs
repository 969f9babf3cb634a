//! The five experts and their mixer, from the first label on.
//!
//! Each expert has a job. A deep forest over a long memory is the accurate one, another over a
//! short memory follows drift, and stumps hold up on a day unlike any before. A fast linear model
//! follows runs of one class, and naive Bayes needs the fewest labels.

use fogline_core::learn::{CachedBayes, Class};
use fogline_core::{Heap, Reading, stored};

use super::examples::ExampleBuffer;
use super::leaf_cache::LeafCache;
use super::linear::Linear;
use super::mixer::Mixer;
use super::rolling_forest::RollingForest;
use super::scores::softmax;
use super::tree::TreeLimits;
use super::{GROVES, Inference};
use crate::random::SeededRng;

pub(super) const SHORT_MEMORY_DIVISOR: usize = 8;
/// A single cut needs few examples.
const STUMP_SAMPLE: usize = 512;
const EXPERTS: usize = GROVES + 2;

pub(super) struct Experts {
    classes: usize,
    pub memory: ExampleBuffer,
    pub groves: [RollingForest; GROVES],
    linear: Linear,
    bayes: CachedBayes<Heap>,
    mixer: Mixer,
    dice: SeededRng,
    trails: LeafCache,
}

stored!(Experts { memory, groves, linear, bayes, mixer, dice } if is_sound);

impl Experts {
    /// The forests look back `long` labels at most.
    pub fn new(features: usize, classes: usize, long: usize, seed: u64) -> Self {
        let (short, deep) = (long / SHORT_MEMORY_DIVISOR, TreeLimits::deep(features, classes));
        Self {
            classes,
            memory: ExampleBuffer::new(features, classes, RollingForest::reach(long)),
            groves: [
                RollingForest::new(long, long, deep),
                RollingForest::new(short, short, deep),
                RollingForest::new(long, STUMP_SAMPLE, TreeLimits { depth: 1, tries: 128, ..deep }),
            ],
            linear: Linear::new(features, classes),
            bayes: CachedBayes::new(&mut Heap, features, classes),
            mixer: Mixer::new(EXPERTS, classes),
            dice: SeededRng::new(seed),
            trails: LeafCache::default(),
        }
    }

    fn is_sound(&self) -> bool {
        self.groves.iter().all(|grove| grove.fits(&self.memory))
    }

    pub fn judge(&mut self, record: &[Reading], judgement: &mut Inference) {
        let Inference { probabilities, opinions } = judgement;
        probabilities.resize(self.classes, 0.0);
        opinions.resize(EXPERTS * self.classes, 0.0);
        let (of_groves, rest) = opinions.split_at_mut(GROVES * self.classes);
        let (of_linear, of_bayes) = rest.split_at_mut(self.classes);
        let leaves = self.trails.follow(record, &self.groves, self.classes);
        for (place, opinion) in of_groves.chunks_mut(self.classes).enumerate() {
            self.groves[place].forest.predict(&leaves[place], opinion);
        }
        self.linear.predict(record, of_linear);
        self.ask_bayes(record.iter().copied(), of_bayes);
        self.mixer.mix(opinions, probabilities);
    }

    pub fn ask_bayes(&self, record: impl Iterator<Item = Reading> + Clone, scores: &mut [f32]) {
        for (score, class) in scores.iter_mut().zip(0..=u8::MAX) {
            *score = self.bayes.log_score(record.clone(), Class(class)).unwrap_or(f32::MIN);
        }
        softmax(scores);
    }

    pub fn learn(&mut self, record: &[Reading], opinions: &[f32], class: Class) {
        self.mixer.learn(opinions, class);
        self.memory.push(record, class);
        let leaves = self.trails.follow(record, &self.groves, self.classes);
        for (grove, leaves) in self.groves.iter_mut().zip(leaves) {
            grove.forest.count(leaves, class);
        }
        for (place, grove) in self.groves.iter_mut().enumerate() {
            if grove.tend(&self.memory, &mut self.dice) {
                self.trails.forget(place);
            }
        }
        self.linear.learn(record, class);
        self.bayes.learn(record.iter().copied(), class, 1.0);
    }
}
