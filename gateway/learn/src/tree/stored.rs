//! The stored forms of examples and of trees' nodes.

use fogline_core::RestoreError;
use fogline_core::learn::Class;
use fogline_core::snapshot::{Restored, require};
use serde::{Deserialize, Serialize};

use super::{ExampleBuffer, TreeNode};
use crate::stored::{Count, List, Packed, Persistent};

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

/// An array for each field, since nodes are most of a snapshot.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredTreeNodes<'a> {
    thresholds: Packed<'a, f32>,
    columns: List<'a, u32>,
    to_lower: List<'a, u16>,
    leaves: List<'a, u16>,
}

impl<'a> StoredTreeNodes<'a> {
    pub fn of(nodes: &'a [TreeNode]) -> Self {
        Self {
            thresholds: nodes.iter().map(|node| node.threshold).collect(),
            columns: List::of(nodes.iter().map(|node| node.column)),
            to_lower: List::of(nodes.iter().map(|node| node.to_lower)),
            leaves: List::of(nodes.iter().map(|node| node.leaf)),
        }
    }

    /// Their owner must then check that each [fits](TreeNode::fits).
    pub fn into_nodes(self) -> Result<Vec<TreeNode>, RestoreError> {
        let Self { thresholds, columns, to_lower, leaves } = self;
        let (columns, to_lower) = (columns.into_iter(), to_lower.into_iter());
        let leaves = leaves.into_iter();
        require([columns.len(), to_lower.len(), leaves.len()] == [thresholds.len(); 3])?;
        let fields = thresholds.iter().zip(columns).zip(to_lower.zip(leaves));
        let node = |((&threshold, column), (to_lower, leaf))| TreeNode {
            threshold,
            column,
            to_lower,
            leaf,
        };
        Ok(fields.map(node).collect())
    }
}
