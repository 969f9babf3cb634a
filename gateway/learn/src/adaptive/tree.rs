//! A Hoeffding tree (Domingos and Hulten, 2000): a leaf splits once enough records have shown,
//! with high probability, which feature is best.

use fogline_core::Reading;
use fogline_core::learn::Class;

use super::leaf::{GRACE_PERIOD, Leaf, SplitCandidate};
use crate::random::SeededRng;

/// The chance of choosing the wrong feature.
const SPLIT_DELTA: f64 = 0.01;
/// Features whose gains are provably this close are as good as each other.
const TIE_THRESHOLD: f64 = 0.05;

/// The settings that a forest's trees share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TreeShape {
    pub features: usize,
    pub classes: usize,
    /// How many features, drawn at random, each leaf watches.
    pub watched: usize,
    /// At this size a tree stops splitting, while its leaves go on learning.
    pub max_bytes: usize,
}

impl TreeShape {
    fn bytes_per_leaf(&self) -> usize {
        // An overestimate that covers its box, its parent split and the vector's spare capacity.
        4 * size_of::<Leaf>() + Leaf::heap_bytes(self.watched, self.classes)
    }

    fn new_leaf(&self, class_weights: Vec<f64>, rng: &mut SeededRng) -> HoeffdingNode {
        let mut features: Vec<usize> = (0..self.features).collect();
        for place in 0..self.watched {
            features.swap(place, place + rng.below(self.features - place));
        }
        HoeffdingNode::Leaf(Box::new(Leaf::new(features[..self.watched].to_vec(), class_weights)))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    pub(super) feature: u32,
    pub(super) threshold: f32,
    /// The child for values up to the threshold. The other follows it.
    pub(super) below: u32,
    /// A missing value follows the majority.
    pub(super) missing_goes_above: bool,
}

/// It is small, so that the splits of a large tree stay in the cache.
pub(super) enum HoeffdingNode {
    Split(Split),
    Leaf(Box<Leaf>),
}

/// A record's leaf, and the class that this gives it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LeafVisit {
    pub leaf: usize,
    pub answer: Option<usize>,
}

/// The default has no nodes, and is only for restoring into.
#[derive(Default)]
pub(super) struct HoeffdingTree {
    /// The root, then every child after its parent.
    pub(super) nodes: Vec<HoeffdingNode>,
}

impl HoeffdingTree {
    pub fn new(shape: &TreeShape, rng: &mut SeededRng) -> Self {
        Self { nodes: vec![shape.new_leaf(vec![0.0; shape.classes], rng)] }
    }

    /// A record's next node, unless it has come to a leaf.
    pub fn step(&self, place: usize, record: &[Reading]) -> Option<usize> {
        let HoeffdingNode::Split(split) = &self.nodes[place] else { return None };
        let value = f32::from(record[split.feature as usize]);
        // Not `||`, which would be a branch that no predictor can learn.
        let is_above = (value > split.threshold) | (value.is_nan() & split.missing_goes_above);
        Some(split.below as usize + usize::from(is_above))
    }

    pub fn leaf_for(&self, record: &[Reading]) -> usize {
        std::iter::successors(Some(0), |place| self.step(*place, record)).last().unwrap_or(0)
    }

    /// Asks a leaf for its answer.
    pub fn visit(&self, leaf: usize, ask: impl FnOnce(&Leaf) -> Option<usize>) -> LeafVisit {
        LeafVisit {
            leaf,
            answer: if let HoeffdingNode::Leaf(it) = &self.nodes[leaf] { ask(it) } else { None },
        }
    }

    /// Learns a record in its leaf, with a weight that may be 0.
    pub fn learn(
        &mut self,
        shape: &TreeShape,
        place: usize,
        (record, class): (&[Reading], Class),
        weight: f64,
        rng: &mut SeededRng,
    ) {
        let may_grow = !self.is_full(shape);
        let HoeffdingNode::Leaf(leaf) = &mut self.nodes[place] else { return };
        leaf.learn(record, class, weight);
        if may_grow && leaf.weight_since_attempt >= GRACE_PERIOD {
            leaf.weight_since_attempt = 0.0;
            if let Some(split) = proven_split(leaf) {
                self.split(shape, place, split, rng);
            }
        }
    }

    fn split(
        &mut self,
        shape: &TreeShape,
        place: usize,
        split: SplitCandidate,
        rng: &mut SeededRng,
    ) {
        let SplitCandidate { feature, threshold, sides, .. } = split;
        let missing_goes_above = sides[1].iter().sum::<f64>() > sides[0].iter().sum();
        let (feature, below) = (feature as u32, self.nodes.len() as u32);
        self.nodes[place] =
            HoeffdingNode::Split(Split { feature, threshold, below, missing_goes_above });
        self.nodes.extend(sides.map(|class_weights| shape.new_leaf(class_weights, rng)));
    }

    /// An upper bound on the memory in use.
    pub fn bytes(&self, shape: &TreeShape) -> usize {
        self.nodes.len().div_ceil(2) * shape.bytes_per_leaf()
    }

    /// Whether the memory cap has stopped its growth.
    pub fn is_full(&self, shape: &TreeShape) -> bool {
        self.bytes(shape) + shape.bytes_per_leaf() > shape.max_bytes
    }

    /// Whether a restored tree can be walked with records of this shape.
    pub fn fits(&self, shape: &TreeShape) -> bool {
        let sound = |(place, node): (usize, &HoeffdingNode)| match node {
            HoeffdingNode::Split(split) => {
                (split.feature as usize) < shape.features
                    && (place + 1..self.nodes.len() - 1).contains(&(split.below as usize))
            }
            HoeffdingNode::Leaf(leaf) => leaf.fits(shape.features, shape.classes),
        };
        !self.nodes.is_empty() && self.nodes.iter().enumerate().all(sound)
    }
}

/// The best split, if the Hoeffding bound puts it ahead of the next best feature's.
///
/// The bound guards against choosing the wrong feature, so a split without a competitor is taken.
fn proven_split(leaf: &Leaf) -> Option<SplitCandidate> {
    let mut candidates: Vec<_> = leaf.candidates().collect();
    candidates.sort_by(|a, b| a.gain.total_cmp(&b.gain));
    let best = candidates.pop()?;
    let lead = best.gain - candidates.last().map_or(f64::NEG_INFINITY, |second| second.gain);
    let bound = leaf.gain_range() * (libm::log(1.0 / SPLIT_DELTA) / (2.0 * leaf.weight())).sqrt();
    (lead > bound || bound < TIE_THRESHOLD).then_some(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPE: TreeShape = TreeShape { features: 2, classes: 3, watched: 2, max_bytes: 1 << 20 };

    /// Trains on a patchwork that no single Gaussian a class can fit, and scores the second half.
    fn accuracy_on_patches(shape: &TreeShape, scale: f32) -> (f64, HoeffdingTree) {
        let mut rng = SeededRng::new(5);
        let mut tree = HoeffdingTree::new(shape, &mut rng);
        let outcomes: Vec<bool> = (0..20_000)
            .map(|_| {
                let [x, y] = [(); 2].map(|()| rng.0.f32());
                let class = if x > 0.8 { 2 } else { u8::from((x > 0.3) == (y > 0.6)) };
                let record = [x, y].map(|value| Reading::new(value * scale));
                let LeafVisit { leaf, answer } =
                    tree.visit(tree.leaf_for(&record), |leaf| leaf.answer(&record));
                tree.learn(shape, leaf, (&record, Class(class)), 1.0, &mut rng);
                answer == Some(class.into())
            })
            .collect();
        (outcomes[10_000..].iter().filter(|right| **right).count() as f64 / 10_000.0, tree)
    }

    #[test]
    fn it_learns_what_naive_bayes_cannot_at_any_scale() {
        let (stump, _) = accuracy_on_patches(&TreeShape { max_bytes: 0, ..SHAPE }, 1.0);
        assert!(stump < 0.8, "{stump}");
        for scale in [1e-5, 1.0, 1e9] {
            let (accuracy, _) = accuracy_on_patches(&SHAPE, scale);
            assert!(accuracy > 0.95, "{accuracy} at {scale}");
        }
    }

    #[test]
    fn it_stops_growing_at_its_memory_cap() {
        let shape = TreeShape { max_bytes: 3 * SHAPE.bytes_per_leaf(), ..SHAPE };
        let (_, tree) = accuracy_on_patches(&shape, 1.0);
        assert!(tree.is_full(&shape));
        assert_eq!(tree.bytes(&shape), shape.max_bytes);
    }

    #[test]
    fn a_record_with_nothing_in_it_still_gets_probabilities() {
        let mut probabilities = [0.0; 3];
        let (tree, record) = (accuracy_on_patches(&SHAPE, 1.0).1, [Reading::MISSING; 2]);
        tree.visit(tree.leaf_for(&record), |leaf| leaf.predict(&record, &mut probabilities));
        assert!((probabilities.iter().sum::<f32>() - 1.0).abs() < 1e-6, "{probabilities:?}");
    }
}
