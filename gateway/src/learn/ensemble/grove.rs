//! A forest that is replanted: every so often a tree is grown on the latest labels, and the oldest
//! is felled. So it follows drift without having to detect it.

use std::collections::VecDeque;

use fogline_core::{Reading, stored};

use super::memory::Memory;
use super::scores::normalise;
use super::tree::{Shape, Tree};
use crate::learn::Dice;

/// All are replaced while the window turns over once, so a label costs the same for any window.
const TREES: usize = 32;

pub(super) struct Grove {
    /// How many labels back a tree looks.
    horizon: usize,
    /// A tree is grown on at most this many of them.
    sample: usize,
    shape: Shape,
    trees: VecDeque<Tree>,
    labels_since_growth: usize,
}

stored!(Grove { trees, labels_since_growth } if is_sound);

impl Grove {
    pub fn new(horizon: usize, sample: usize, shape: Shape) -> Self {
        Self { horizon, sample, shape, trees: VecDeque::new(), labels_since_growth: 0 }
    }

    /// At worst, every example has a leaf of its own in every tree.
    pub fn bytes_per_example(classes: usize) -> usize {
        TREES * Tree::bytes_per_leaf(classes)
    }

    fn is_sound(&self) -> bool {
        self.labels_since_growth <= self.horizon
            && self.trees.iter().all(|tree| tree.fits(self.shape))
    }

    /// Writes each class's probability over zeros.
    pub fn predict(&self, record: &[Reading], scores: &mut [f32]) {
        for tree in &self.trees {
            let counts = tree.counts(record, self.shape.classes);
            let each =
                1.0 / counts.iter().map(|&count| u32::from(count)).sum::<u32>().max(1) as f32;
            scores
                .iter_mut()
                .zip(counts)
                .for_each(|(score, &count)| *score += f32::from(count) * each);
        }
        normalise(scores);
    }

    /// Learns the memory's newest example.
    pub fn learn(&mut self, memory: &Memory, dice: &mut Dice) {
        self.trees.iter_mut().for_each(|tree| tree.count(memory.get(0)));
        self.labels_since_growth += 1;
        let window = self.horizon.min(memory.len());
        if self.labels_since_growth * TREES >= window {
            self.labels_since_growth = 0;
            let stride = window.div_ceil(self.sample);
            // One from each stretch, since a fixed stride could keep step with a cycle in the data.
            let pick = |start: usize| memory.get(start + dice.below(stride.min(window - start)));
            let mut examples: Vec<_> = (0..window).step_by(stride).map(pick).collect();
            self.trees.truncate(TREES - 1);
            self.trees.push_front(Tree::grow(&mut examples, self.shape, dice));
        }
    }

    /// How much impurity the trees remove by cutting on a feature.
    pub fn importance(&self, feature: usize) -> f32 {
        self.trees.iter().map(|tree| tree.gains[feature]).sum()
    }
}
