//! An extremely randomised tree (Geurts and others, 2006), grown in one go. Its leaves go on counting.

use fogline_core::internal::{Loader, Restored, Saver, Stored};
use fogline_core::{Reading, stored};

use super::cut::{Cut, Cutter};
use super::memory::Example;
use crate::learn::Dice;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub features: usize,
    pub classes: usize,
    pub depth: usize,
    /// How many random cuts compete for a node.
    pub tries: usize,
}

#[derive(Clone, Copy, Debug)]
enum Node {
    /// The lower child is the next node.
    Fork { cut: Cut, above: u32 },
    /// Where its class counts start.
    Leaf(u32),
}

#[derive(Default)]
pub(super) struct Tree {
    nodes: Vec<Node>,
    /// A tree is felled before any could reach twice the longest memory.
    counts: Vec<u16>,
    /// How much impurity each feature's cuts removed, per example.
    pub gains: Vec<f32>,
}

stored!(Tree { nodes, counts, gains });

impl Tree {
    pub fn bytes_per_leaf(classes: usize) -> usize {
        2 * size_of::<Node>() + classes * size_of::<u16>()
    }

    /// `examples` is not empty.
    pub fn grow(examples: &mut [Example<'_>], shape: Shape, dice: &mut Dice) -> Self {
        let mut tree = Self { gains: vec![0.0; shape.features], ..Self::default() };
        tree.branch(examples, shape, &mut Cutter::new(shape, dice));
        tree.gains.iter_mut().for_each(|gain| *gain /= examples.len() as f32);
        tree.nodes.shrink_to_fit();
        tree.counts.shrink_to_fit();
        tree
    }

    fn branch(&mut self, examples: &mut [Example<'_>], shape: Shape, cutter: &mut Cutter<'_>) {
        let (place, start) = (self.nodes.len(), self.counts.len());
        self.nodes.push(Node::Leaf(start as u32));
        let Some((cut, gain)) = (shape.depth > 0).then(|| cutter.best(examples)).flatten() else {
            self.counts.resize(start + shape.classes, 0);
            return examples
                .iter()
                .for_each(|example| self.counts[start + example.class.index()] += 1);
        };
        self.gains[cut.feature as usize] += gain * examples.len() as f32;
        let (below, above) = cut.partition(examples);
        let shape = Shape { depth: shape.depth - 1, ..shape };
        self.branch(below, shape, cutter);
        self.nodes[place] = Node::Fork { cut, above: self.nodes.len() as u32 };
        self.branch(above, shape, cutter);
    }

    fn leaf(&self, record: &[Reading]) -> usize {
        let mut place = 0;
        loop {
            match self.nodes[place] {
                Node::Fork { cut, above } => {
                    place = if cut.is_above(record) { above as usize } else { place + 1 }
                }
                Node::Leaf(start) => return start as usize,
            }
        }
    }

    /// The class counts of the record's leaf.
    pub fn counts(&self, record: &[Reading], classes: usize) -> &[u16] {
        &self.counts[self.leaf(record)..][..classes]
    }

    pub fn count(&mut self, example: Example<'_>) {
        let place = self.leaf(example.record) + example.class.index();
        self.counts[place] = self.counts[place].saturating_add(1);
    }

    /// Whether a restored tree can be walked with records of this shape.
    pub fn fits(&self, shape: Shape) -> bool {
        let is_sound = |(place, node): (usize, &Node)| match *node {
            Node::Fork { cut, above } => {
                (cut.feature as usize) < shape.features
                    && (place + 2..self.nodes.len()).contains(&(above as usize))
            }
            Node::Leaf(start) => {
                (start as usize).saturating_add(shape.classes) <= self.counts.len()
            }
        };
        !self.nodes.is_empty()
            && self.gains.len() == shape.features
            && self.nodes.iter().enumerate().all(is_sound)
    }
}

impl Default for Node {
    fn default() -> Self {
        Self::Leaf(0)
    }
}

impl Stored for Node {
    fn save(&self, out: &mut Saver<'_>) {
        let (cut, place) = match *self {
            Self::Fork { cut, above } => (Some(cut), above),
            Self::Leaf(start) => (None, start),
        };
        cut.save(out);
        out.put(place);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        *self = match from.fresh()? {
            Some(cut) => Self::Fork { cut, above: from.get()? },
            None => Self::Leaf(from.get()?),
        };
        Ok(())
    }
}
