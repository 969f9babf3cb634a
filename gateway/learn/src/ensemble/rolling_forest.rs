//! A forest that is replanted: every so often a tree is grown on the latest labels, and the oldest
//! is felled. So it follows drift without having to detect it.
//!
//! All are replaced while the window turns over once, so a label costs the same for any window.

use fogline_core::stored;

use super::examples::ExampleBuffer;
use super::forest::{FlatForest, TREES};
use super::tree::{Probe, Tree, TreeLimits};
use super::tree_builder::TreeBuilder;
use crate::random::SeededRng;

/// One or two milliseconds'. A tree that takes more is grown over several labels, so that no
/// decision waits long behind one. It is counted and not timed, or decisions would vary.
const WORK_A_LABEL: usize = 1_600_000;

/// All that fixes a tree, given the memory. A snapshot has only this, and the tree is grown again.
#[derive(Default)]
struct ForestConfig {
    /// How many labels back from the sowing the tree looks.
    window: usize,
    seed: SeededRng,
    sapling: Option<Box<TreeBuilder>>,
}

stored!(ForestConfig { window, seed });

pub(super) struct RollingForest {
    /// How many labels back a tree looks.
    horizon: usize,
    /// A tree is grown on at most this many of them.
    sample: usize,
    shape: TreeLimits,
    pub forest: FlatForest,
    labels_since_sowing: usize,
    /// Until its tree is planted.
    sowing: Option<ForestConfig>,
}

stored!(RollingForest { forest, labels_since_sowing, sowing });

impl RollingForest {
    pub fn new(horizon: usize, sample: usize, shape: TreeLimits) -> Self {
        let forest = FlatForest::default();
        Self { horizon, sample, shape, forest, labels_since_sowing: 0, sowing: None }
    }

    /// At worst, every example has a leaf of its own in every tree.
    pub fn bytes_per_example(classes: usize) -> usize {
        TREES * Tree::bytes_per_leaf(classes)
    }

    /// The labels that must be remembered, for a tree's to outlast its growing.
    pub fn reach(horizon: usize) -> usize {
        horizon + horizon.div_ceil(TREES)
    }

    /// Whether a restored grove is safe to use with this memory.
    pub fn fits(&self, memory: &ExampleBuffer) -> bool {
        let age = self.labels_since_sowing;
        let is_remembered = |ForestConfig { window, .. }: &ForestConfig| {
            (1..=self.horizon).contains(window) && window + age <= memory.len()
        };
        age * TREES < self.horizon
            && self.forest.fits(self.shape)
            && self.sowing.iter().all(is_remembered)
    }

    /// Does one label's share of the replanting, and returns whether the trees have changed.
    pub fn tend(&mut self, memory: &ExampleBuffer, dice: &mut SeededRng) -> bool {
        self.labels_since_sowing += 1;
        let window = self.horizon.min(memory.len());
        if self.labels_since_sowing * TREES < window {
            return self.grow(memory, (self.labels_since_sowing + 1) * WORK_A_LABEL).is_some();
        }
        let was_overdue = self.grow(memory, usize::MAX).is_some();
        self.labels_since_sowing = 0;
        self.sowing = Some(ForestConfig { window, seed: dice.clone(), sapling: None });
        let rest = self.grow(memory, WORK_A_LABEL);
        let is_planted = rest.is_some();
        // A tree that is still growing keeps its run of draws to itself.
        *dice = rest.unwrap_or_else(|| SeededRng(dice.0.fork()));
        was_overdue || is_planted
    }

    /// Plants the tree that was sown if this much work in all completes it, and returns its dice.
    fn grow(&mut self, memory: &ExampleBuffer, most_work: usize) -> Option<SeededRng> {
        let (ForestConfig { window, seed, sapling }, age) =
            (self.sowing.as_mut()?, self.labels_since_sowing);
        let sapling = sapling.get_or_insert_with(|| {
            let (mut dice, stride) = (seed.clone(), window.div_ceil(self.sample));
            // One from each stretch, since a fixed stride could keep step with a cycle in the data.
            let pick = |start| memory.get(age + start + dice.below(stride.min(*window - start)));
            let examples = (0..*window).step_by(stride).map(pick).collect();
            Box::new(TreeBuilder::new(examples, self.shape, dice))
        });
        if !sapling.grow(memory, most_work) {
            return None;
        }
        let (TreeBuilder { mut tree, dice, .. }, mut probe) =
            (*self.sowing.take()?.sapling?, Probe::default());
        for newer in (0..age).map(|age| memory.get(age)) {
            probe.set(memory.record(newer));
            tree.counts_at(&probe, self.shape.classes)[newer.class.index()] += 1;
        }
        self.forest.plant(&tree);
        Some(dice)
    }

    pub fn importance(&self, feature: usize) -> f32 {
        self.forest.importance(feature, self.shape)
    }
}

#[cfg(test)]
mod tests {
    use fogline_core::Reading;
    use fogline_core::learn::Class;
    use fogline_core::snapshot::copy_by_snapshot;

    use super::*;
    use crate::ensemble::forest::Leaves;

    #[test]
    fn a_costly_tree_is_grown_over_several_labels_and_a_restart_meanwhile_changes_nothing() {
        const FEATURES: usize = 100;
        const HORIZON: usize = 8_192;
        let (mut noise, mut probe) = (SeededRng::new(1), Probe::default());
        let mut memory = ExampleBuffer::new(FEATURES, 2, RollingForest::reach(HORIZON));
        let mut label = |memory: &mut ExampleBuffer| {
            memory.push(
                &[(); FEATURES].map(|()| Reading::new(noise.0.f32())),
                Class(noise.0.u8(..2)),
            );
        };
        (0..2 * HORIZON).for_each(|_| label(&mut memory));
        let [mut saved, mut restored] =
            [(); 2].map(|()| RollingForest::new(HORIZON, HORIZON, TreeLimits::deep(FEATURES, 2)));
        while saved.sowing.is_none() {
            assert!(!saved.tend(&memory, &mut SeededRng::new(2)), "it was planted at once");
        }
        copy_by_snapshot(&saved, &mut restored).unwrap();
        assert!(restored.fits(&memory));
        let is_planted = (0..10).any(|_| {
            label(&mut memory);
            let changed =
                [&mut saved, &mut restored].map(|it| it.tend(&memory, &mut SeededRng::new(3)));
            assert_eq!(changed[0], changed[1]);
            changed[0]
        });
        assert!(is_planted);
        for example in (0..HORIZON).map(|age| memory.get(age)) {
            probe.set(memory.record(example));
            let [first, second] = [&saved, &restored].map(|grove| {
                let (mut leaves, mut scores) = (Leaves::default(), [0.0; 2]);
                grove.forest.walk(&probe, 2, &mut leaves);
                grove.forest.predict(&leaves, &mut scores);
                (leaves, scores)
            });
            // Even the labels that came while it grew have been counted.
            assert!(first == second && first.1[example.class.index()] > 0.0);
        }
    }
}
