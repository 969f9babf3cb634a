//! The stored form of an adaptive forest.

use fogline_core::RestoreError;
use fogline_core::snapshot::{Restored, require};
use serde::{Deserialize, Serialize};

use super::leaf::Leaf;
use super::tree::{HoeffdingNode, HoeffdingTree, Split};
use super::{AdaptiveForest, ForestMember};
use crate::stored::{
    CoreState, Count, Packed, Persistent, StoredAdwin, StoredRng, Table, overwrite,
};
use crate::stored_row;

#[derive(Serialize, Deserialize)]
pub struct StoredAdaptiveForest<'a> {
    members: Table<'a, StoredMember<'a>>,
    rng: StoredRng,
}

impl Persistent for AdaptiveForest {
    type Stored<'a> = StoredAdaptiveForest<'a>;

    fn to_stored(&self) -> StoredAdaptiveForest<'_> {
        StoredAdaptiveForest {
            members: Table::of(self.members.iter().map(StoredMember::of)),
            rng: self.rng.to_stored(),
        }
    }

    fn restore(&mut self, stored: StoredAdaptiveForest<'_>) -> Restored {
        let members = stored.members.into_iter().map(StoredMember::restore);
        overwrite(&mut self.members, members.collect::<Result<Vec<_>, _>>()?)?;
        self.rng.restore(stored.rng)?;
        require(self.members.iter().flat_map(ForestMember::trees).all(|it| it.fits(&self.shape)))
    }
}

stored_row! {
    struct StoredMember<'a> {
        tree: StoredHoeffdingTree<'a>,
        background: Option<StoredHoeffdingTree<'a>>,
        warning: StoredAdwin,
        drift: StoredAdwin,
        right: Count,
        seen: Count,
    }
}

impl<'a> StoredMember<'a> {
    fn of(member: &'a ForestMember) -> Self {
        Self {
            tree: member.tree.to_stored(),
            background: member.background.as_ref().map(HoeffdingTree::to_stored),
            warning: member.warning.to_stored(),
            drift: member.drift.to_stored(),
            right: Count(member.right),
            seen: Count(member.seen),
        }
    }

    fn restore(self) -> Result<ForestMember, RestoreError> {
        Ok(ForestMember {
            background: self.background.map(HoeffdingTree::from_stored).transpose()?,
            warning: Persistent::from_stored(self.warning)?,
            drift: Persistent::from_stored(self.drift)?,
            right: self.right.0,
            seen: self.seen.0,
            ..ForestMember::new(HoeffdingTree::from_stored(self.tree)?)
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredHoeffdingTree<'a> {
    /// For each node, whether it is the next of `leaves` or of `splits`.
    is_leaf: Vec<bool>,
    splits: Table<'a, StoredSplit>,
    leaves: Table<'a, StoredLeaf<'a>>,
}

impl Persistent for HoeffdingTree {
    type Stored<'a> = StoredHoeffdingTree<'a>;

    fn to_stored(&self) -> StoredHoeffdingTree<'_> {
        let (mut is_leaf, mut splits, mut leaves) = (Vec::new(), Vec::new(), Vec::new());
        for node in &self.nodes {
            is_leaf.push(matches!(node, HoeffdingNode::Leaf(_)));
            match node {
                HoeffdingNode::Split(split) => splits.push(*split),
                HoeffdingNode::Leaf(leaf) => leaves.push(&**leaf),
            }
        }
        StoredHoeffdingTree {
            is_leaf,
            splits: Table::of(splits.into_iter().map(StoredSplit::of)),
            leaves: Table::of(leaves.into_iter().map(StoredLeaf::of)),
        }
    }

    /// Its owner must then check that it [fits](Self::fits).
    fn restore(&mut self, stored: StoredHoeffdingTree<'_>) -> Restored {
        let mut splits = stored.splits.into_iter().map(|split| Ok(split.restore()));
        let mut leaves = stored.leaves.into_iter().map(StoredLeaf::restore);
        let node = |is_leaf| {
            let node = if is_leaf { leaves.next() } else { splits.next() };
            node.unwrap_or(Err(RestoreError::Mismatch))
        };
        self.nodes = stored.is_leaf.into_iter().map(node).collect::<Result<_, _>>()?;
        require(splits.len() + leaves.len() == 0)
    }
}

stored_row! {
    struct StoredSplit {
        feature: u32,
        threshold: f32,
        below: u32,
        missing_goes_above: bool,
    }
}

impl StoredSplit {
    fn of(Split { feature, threshold, below, missing_goes_above }: Split) -> Self {
        Self { feature, threshold, below, missing_goes_above }
    }

    fn restore(self) -> HoeffdingNode {
        let Self { feature, threshold, below, missing_goes_above } = self;
        HoeffdingNode::Split(Split { feature, threshold, below, missing_goes_above })
    }
}

stored_row! {
    struct StoredLeaf<'a> {
        features: Vec<usize>,
        class_weights: Packed<'a, f64>,
        bayes: CoreState,
        /// The least and the greatest value, for each feature and class.
        ranges: Packed<'a, f32>,
        weight_since_attempt: f64,
    }
}

impl<'a> StoredLeaf<'a> {
    fn of(leaf: &'a Leaf) -> Self {
        Self {
            features: leaf.features.clone(),
            class_weights: Packed::of(&leaf.class_weights),
            bayes: CoreState::of(&leaf.bayes),
            ranges: Packed::of(leaf.ranges.as_flattened()),
            weight_since_attempt: leaf.weight_since_attempt,
        }
    }

    fn restore(self) -> Result<HoeffdingNode, RestoreError> {
        // Checked before allocating, so that a small snapshot cannot ask for much memory.
        let (features, classes) = (self.features.len(), self.class_weights.len());
        require(classes <= 256 && self.ranges.len() == features.saturating_mul(2 * classes))?;
        let mut leaf = Leaf::new(self.features, self.class_weights.into_vec());
        self.bayes.restore_into(&mut leaf.bayes)?;
        leaf.ranges.as_flattened_mut().copy_from_slice(&self.ranges);
        leaf.weight_since_attempt = self.weight_since_attempt;
        Ok(HoeffdingNode::Leaf(Box::new(leaf)))
    }
}
