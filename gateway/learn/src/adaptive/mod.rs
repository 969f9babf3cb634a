//! An adaptive random forest (Gomes and others, 2017).
//!
//! Each tree sees every record with a random weight. When its errors start to rise, a background
//! tree is grown beside it, and takes over once the rise is certain.

mod leaf;
mod stored;
mod tree;

use fogline_core::Reading;
use fogline_core::learn::{Class, Vote};
use smallvec::{SmallVec, smallvec};

pub use self::stored::StoredAdaptiveForest;
use self::tree::{HoeffdingTree, LeafVisit, TreeShape};
use crate::adwin::{Adwin, Shift};
use crate::random::SeededRng;

const TREES: usize = 10;
const MEAN_WEIGHT: f64 = 6.0;
const WARNING_DELTA: f64 = 1e-4;
const DRIFT_DELTA: f64 = 1e-5;

#[derive(Default)]
struct ForestMember {
    tree: HoeffdingTree,
    background: Option<HoeffdingTree>,
    warning: Adwin,
    drift: Adwin,
    right: u64,
    seen: u64,
    /// The leaf of the record that the forest last voted on.
    visit: LeafVisit,
}

impl ForestMember {
    fn new(tree: HoeffdingTree) -> Self {
        Self { tree, ..Self::default() }
    }

    /// Learns the record that `visit` was made for.
    fn learn(
        &mut self,
        shape: &TreeShape,
        example: (&[Reading], Class),
        weight: f64,
        rng: &mut SeededRng,
    ) {
        let was_right = self.visit.answer == Some(example.1.index());
        self.tree.learn(shape, self.visit.leaf, example, weight, rng);
        if let Some(background) = &mut self.background {
            background.learn(shape, background.leaf_for(example.0), example, weight, rng);
        }
        self.right += u64::from(was_right);
        self.seen += 1;
        if self.warning.observe(!was_right, WARNING_DELTA) == Some(Shift::Rose) {
            self.background = Some(HoeffdingTree::new(shape, rng));
            self.warning = Adwin::default();
        }
        if self.drift.observe(!was_right, DRIFT_DELTA) == Some(Shift::Rose) {
            *self =
                Self::new(self.background.take().unwrap_or_else(|| HoeffdingTree::new(shape, rng)));
        }
    }

    fn trees(&self) -> impl Iterator<Item = &HoeffdingTree> {
        std::iter::once(&self.tree).chain(&self.background)
    }
}

pub struct AdaptiveForest {
    shape: TreeShape,
    members: [ForestMember; TREES],
    rng: SeededRng,
    /// The record that it has voted on since it last learned, which is often the next to be
    /// learned.
    visited: Vec<Reading>,
}

impl AdaptiveForest {
    /// A forest whose trees together stay within `max_bytes`, or at one leaf each.
    pub fn new(features: usize, classes: usize, max_bytes: usize, seed: u64) -> Self {
        // One fewer than the forest's authors meant, as in the runs behind the published tables.
        let watched = (features.min((features as f64).sqrt().round() as usize + 1) - 1).max(1);
        let shape = TreeShape { features, classes, watched, max_bytes: max_bytes / (2 * TREES) };
        let mut rng = SeededRng::new(seed);
        Self {
            shape,
            members: std::array::from_fn(|_| {
                ForestMember::new(HoeffdingTree::new(&shape, &mut rng))
            }),
            rng,
            visited: Vec::new(),
        }
    }

    /// A record's leaf in each tree. The walks are interleaved, so that their cache misses overlap.
    fn walk(&self, record: &[Reading]) -> [usize; TREES] {
        let (mut places, mut has_moved) = ([0; TREES], true);
        while std::mem::take(&mut has_moved) {
            for (place, member) in places.iter_mut().zip(&self.members) {
                if let Some(next) = member.tree.step(*place, record) {
                    (*place, has_moved) = (next, true);
                }
            }
        }
        places
    }

    /// The trees' probabilities, added up by their accuracy so far. `None` before any label.
    pub fn vote(&mut self, record: &[Reading]) -> Option<Vote> {
        record.clone_into(&mut self.visited);
        let mut scratch: SmallVec<[f32; 32]> = smallvec![0.0; 2 * self.shape.classes];
        let (scores, probabilities) = scratch.split_at_mut(self.shape.classes);
        for (leaf, member) in self.walk(record).into_iter().zip(&mut self.members) {
            member.visit = member.tree.visit(leaf, |leaf| leaf.predict(record, probabilities));
            let accuracy = (member.right + 1) as f32 / (member.seen + 2) as f32;
            scores.iter_mut().zip(&*probabilities).for_each(|(score, p)| *score += accuracy * p);
        }
        Vote::from_scores(scores)
    }

    pub fn learn(&mut self, record: &[Reading], class: Class) {
        if self.visited != record {
            for (leaf, member) in self.walk(record).into_iter().zip(&mut self.members) {
                member.visit = member.tree.visit(leaf, |leaf| leaf.answer(record));
            }
        }
        self.visited.clear();
        let chance_of_zero = libm::exp(-MEAN_WEIGHT);
        for member in &mut self.members {
            let weight = self.rng.poisson(chance_of_zero).into();
            member.learn(&self.shape, (record, class), weight, &mut self.rng);
        }
    }

    /// Whether the memory cap has stopped a tree from growing.
    pub fn is_capped(&self) -> bool {
        self.members.iter().any(|member| member.tree.is_full(&self.shape))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored::copy_through_cbor;

    /// Runs the forest on a disc, whose inside is class 1 unless `flipped`, and returns its votes
    /// with the truth.
    fn run(
        forest: &mut AdaptiveForest,
        seed: u64,
        records: usize,
        flipped: bool,
    ) -> Vec<(Option<Vote>, Class)> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut step = || {
            let point = [(); 4].map(|()| rng.f32() - 0.5);
            let class = Class(u8::from((point[0].hypot(point[1]) < 0.4) != flipped));
            let vote = forest.vote(&point.map(Reading::new));
            forest.learn(&point.map(Reading::new), class);
            (vote, class)
        };
        (0..records).map(|_| step()).collect()
    }

    fn accuracy(outcomes: &[(Option<Vote>, Class)]) -> f64 {
        let right =
            outcomes.iter().filter(|(vote, truth)| vote.is_some_and(|vote| vote.class == *truth));
        right.count() as f64 / outcomes.len() as f64
    }

    #[test]
    fn it_learns_and_recovers_when_the_classes_swap() {
        let mut forest = AdaptiveForest::new(4, 2, 8 << 20, 1);
        let before = run(&mut forest, 1, 8_000, false);
        assert_eq!(before[0].0, None);
        assert!(accuracy(&before[7_000..]) > 0.93, "{}", accuracy(&before[7_000..]));
        let after = run(&mut forest, 2, 3_000, true);
        assert!(accuracy(&after[..10]) < 0.3);
        assert!(accuracy(&after[2_000..]) > 0.9, "{}", accuracy(&after[2_000..]));
    }

    #[test]
    fn it_stays_under_its_memory_cap() {
        let mut forest = AdaptiveForest::new(4, 2, 200_000, 1);
        run(&mut forest, 1, 5_000, false);
        let bytes: usize = forest
            .members
            .iter()
            .flat_map(ForestMember::trees)
            .map(|tree| tree.bytes(&forest.shape))
            .sum();
        assert!(forest.is_capped() && bytes <= 200_000, "{bytes}");
    }

    #[test]
    fn a_restored_forest_goes_on_exactly_as_the_saved_one() {
        let (mut saved, mut restored) =
            (AdaptiveForest::new(4, 2, 8 << 20, 1), AdaptiveForest::new(4, 2, 8 << 20, 99));
        run(&mut saved, 1, 2_000, false);
        run(&mut saved, 2, 40, true);
        copy_through_cbor(&saved, &mut restored).unwrap();
        assert_eq!(run(&mut saved, 3, 1_000, true), run(&mut restored, 3, 1_000, true));
        assert!(copy_through_cbor(&saved, &mut AdaptiveForest::new(2, 2, 8 << 20, 1)).is_err());
    }
}
