//! The stored form of an ensemble.

use std::borrow::Cow;

use fogline_core::learn::Class;
use fogline_core::snapshot::{Restored, require};
use serde::{Deserialize, Serialize};

use super::examples::ExampleBuffer;
use super::experts::Experts;
use super::forest::{FlatForest, Root};
use super::linear::Linear;
use super::rolling_forest::{PendingTree, RollingForest};
use super::tree::TreeNode;
use super::{Ensemble, Mixer};
use crate::random::SeededRng;
use crate::stored::{
    CoreState, Count, List, Packed, Persistent, StoredRng, Table, overwrite, restore_each,
};
use crate::stored_row;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredEnsemble<'a> {
    Untrained { seed: u64 },
    Trained(Box<StoredExperts<'a>>),
}

impl Persistent for Ensemble {
    type Stored<'a> = StoredEnsemble<'a>;

    fn to_stored(&self) -> StoredEnsemble<'_> {
        match self.experts() {
            Some(experts) => StoredEnsemble::Trained(Box::new(experts.to_stored())),
            None => StoredEnsemble::Untrained { seed: self.seed },
        }
    }

    fn restore(&mut self, stored: StoredEnsemble<'_>) -> Restored {
        self.trained = None;
        match stored {
            StoredEnsemble::Trained(experts) => self.experts_or_new().restore(*experts)?,
            StoredEnsemble::Untrained { seed } => self.seed = seed,
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredExperts<'a> {
    examples: StoredExamples<'a>,
    forests: List<'a, StoredRollingForest<'a>>,
    linear: StoredLinear<'a>,
    bayes: CoreState,
    mixer: StoredMixer<'a>,
    rng: StoredRng,
}

impl Persistent for Experts {
    type Stored<'a> = StoredExperts<'a>;

    fn to_stored(&self) -> StoredExperts<'_> {
        StoredExperts {
            examples: self.buffer.to_stored(),
            forests: List::of(self.forests.iter().map(RollingForest::to_stored)),
            linear: self.linear.to_stored(),
            bayes: CoreState::of(&self.bayes),
            mixer: self.mixer.to_stored(),
            rng: self.rng.to_stored(),
        }
    }

    fn restore(&mut self, stored: StoredExperts<'_>) -> Restored {
        self.buffer.restore(stored.examples)?;
        restore_each(&mut self.forests, stored.forests)?;
        self.linear.restore(stored.linear)?;
        stored.bayes.restore_into(&mut self.bayes)?;
        self.mixer.restore(stored.mixer)?;
        self.rng.restore(stored.rng)?;
        require(self.forests.iter().all(|forest| forest.fits(&self.buffer)))
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredExamples<'a> {
    readings: Packed<'a, f32>,
    labels: Packed<'a, u8>,
    next: Count<usize>,
}

impl Persistent for ExampleBuffer {
    type Stored<'a> = StoredExamples<'a>;

    fn to_stored(&self) -> StoredExamples<'_> {
        StoredExamples {
            readings: Packed::of_readings(&self.readings),
            labels: self.labels.iter().map(|class| class.0).collect(),
            next: Count(self.next),
        }
    }

    fn restore(&mut self, stored: StoredExamples<'_>) -> Restored {
        self.readings = stored.readings.into_readings();
        self.labels = stored.labels.iter().copied().map(Class).collect();
        self.next = stored.next.0;
        require(self.is_sound())
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredRollingForest<'a> {
    trees: StoredTrees<'a>,
    labels_since_start: Count<usize>,
    pending: Option<StoredPendingTree>,
}

#[derive(Serialize, Deserialize)]
struct StoredPendingTree {
    window: Count<usize>,
    rng: StoredRng,
}

impl Persistent for RollingForest {
    type Stored<'a> = StoredRollingForest<'a>;

    fn to_stored(&self) -> StoredRollingForest<'_> {
        StoredRollingForest {
            trees: self.trees.to_stored(),
            labels_since_start: Count(self.labels_since_start),
            pending: self.pending.as_ref().map(|tree| StoredPendingTree {
                window: Count(tree.window),
                rng: tree.seed.to_stored(),
            }),
        }
    }

    /// Its owner must then check that it [fits](Self::fits) the examples.
    fn restore(&mut self, stored: StoredRollingForest<'_>) -> Restored {
        let pending = stored.pending.map(|StoredPendingTree { window, rng }| {
            let seed = SeededRng::from_stored(rng);
            seed.map(|seed| PendingTree { window: window.0, seed, builder: None })
        });
        self.pending = pending.transpose()?;
        self.labels_since_start = stored.labels_since_start.0;
        self.trees.restore(stored.trees)
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredTrees<'a> {
    roots: Table<'a, StoredRoot>,
    nodes: StoredTreeNodes<'a>,
    counts: Cow<'a, [u16]>,
    gains: Packed<'a, f32>,
}

stored_row! {
    struct StoredRoot {
        node: u32,
        count: u32,
    }
}

/// An array for each field, since nodes are most of a snapshot.
#[derive(Serialize, Deserialize)]
struct StoredTreeNodes<'a> {
    thresholds: Packed<'a, f32>,
    columns: List<'a, u32>,
    to_lower: List<'a, u16>,
    leaves: List<'a, u16>,
}

impl Persistent for FlatForest {
    type Stored<'a> = StoredTrees<'a>;

    fn to_stored(&self) -> StoredTrees<'_> {
        let roots = self.roots.iter().map(|&Root { node, count }| StoredRoot { node, count });
        StoredTrees {
            roots: Table::of(roots),
            nodes: StoredTreeNodes {
                thresholds: self.nodes.iter().map(|node| node.threshold).collect(),
                columns: List::of(self.nodes.iter().map(|node| node.column)),
                to_lower: List::of(self.nodes.iter().map(|node| node.to_lower)),
                leaves: List::of(self.nodes.iter().map(|node| node.leaf)),
            },
            counts: Cow::Borrowed(&self.counts),
            gains: Packed::of(&self.gains),
        }
    }

    fn restore(&mut self, stored: StoredTrees<'_>) -> Restored {
        let StoredTreeNodes { thresholds, columns, to_lower, leaves } = stored.nodes;
        let (columns, to_lower) = (columns.into_iter(), to_lower.into_iter());
        let leaves = leaves.into_iter();
        require([columns.len(), to_lower.len(), leaves.len()] == [thresholds.len(); 3])?;
        self.nodes = (thresholds.iter().zip(columns).zip(to_lower.zip(leaves)))
            .map(|((&threshold, column), (to_lower, leaf))| TreeNode {
                threshold,
                column,
                to_lower,
                leaf,
            })
            .collect();
        let roots = stored.roots.into_iter();
        self.roots = roots.map(|StoredRoot { node, count }| Root { node, count }).collect();
        (self.counts, self.gains) = (stored.counts.into_owned(), stored.gains.into_vec());
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredLinear<'a> {
    spreads: CoreState,
    weights: Packed<'a, f32>,
}

impl Persistent for Linear {
    type Stored<'a> = StoredLinear<'a>;

    fn to_stored(&self) -> StoredLinear<'_> {
        StoredLinear { spreads: CoreState::of(&*self.spreads), weights: Packed::of(&self.weights) }
    }

    fn restore(&mut self, stored: StoredLinear<'_>) -> Restored {
        stored.spreads.restore_into(&mut *self.spreads)?;
        overwrite(&mut self.weights, stored.weights.into_vec())
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredMixer<'a> {
    losses: Packed<'a, f32>,
    weights: Packed<'a, f32>,
    sharpness: f32,
}

impl Persistent for Mixer {
    type Stored<'a> = StoredMixer<'a>;

    fn to_stored(&self) -> StoredMixer<'_> {
        StoredMixer {
            losses: Packed::of(&self.losses),
            weights: Packed::of(&self.weights),
            sharpness: self.sharpness,
        }
    }

    fn restore(&mut self, stored: StoredMixer<'_>) -> Restored {
        self.sharpness = stored.sharpness;
        overwrite(&mut self.losses, stored.losses.into_vec())?;
        overwrite(&mut self.weights, stored.weights.into_vec())
    }
}
