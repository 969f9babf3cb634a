//! A tree that is being grown, a share of the work at a time.

use std::ops::Range;

use super::cut::Cutter;
use super::memory::{Example, Memory};
use super::tree::{Node, Shape, Tree};
use crate::learn::Dice;

/// A node that has yet to become a fork or a leaf.
struct Bud {
    node: usize,
    examples: Range<usize>,
    depth: u8,
}

pub(super) struct Sapling {
    shape: Shape,
    pub examples: Vec<Example>,
    buds: Vec<Bud>,
    cutter: Cutter,
    /// So far, in about the time that it takes to look at one value.
    work: usize,
    pub tree: Tree,
    pub dice: Dice,
}

impl Sapling {
    /// `examples` is not empty.
    pub fn new(examples: Vec<Example>, shape: Shape, dice: Dice) -> Self {
        let (nodes, gains) = (vec![Node::default()], vec![0.0; shape.features]);
        Self {
            shape,
            buds: vec![Bud { node: 0, examples: 0..examples.len(), depth: 0 }],
            examples,
            cutter: Cutter::new(shape),
            work: 0,
            tree: Tree { nodes, counts: Vec::new(), gains },
            dice,
        }
    }

    /// Goes on until it has done this much work in all, and returns whether the tree is whole.
    /// The tree is the same however the work is divided.
    pub fn grow(&mut self, memory: &Memory, most_work: usize) -> bool {
        while self.work < most_work
            && let Some(bud) = self.buds.pop()
        {
            self.open(bud, memory);
            if self.buds.is_empty() {
                self.tree.gains.iter_mut().for_each(|gain| *gain /= self.examples.len() as f32);
            }
        }
        self.buds.is_empty()
    }

    fn open(&mut self, Bud { node, examples: range, depth }: Bud, memory: &Memory) {
        let Tree { nodes, counts, gains } = &mut self.tree;
        let examples = &mut self.examples[range.clone()];
        self.work += examples.len();
        let best = || self.cutter.best(memory, examples, &mut self.dice);
        let Some((cut, gain)) = (depth < self.shape.depth).then(best).flatten() else {
            let start = counts.len();
            nodes[node] = Node::leaf(start / self.shape.classes);
            counts.resize(start + self.shape.classes, 0);
            return examples.iter().for_each(|it| counts[start + it.class.index()] += 1);
        };
        self.work += self.cutter.work(examples.len());
        gains[cut.feature] += gain * examples.len() as f32;
        let (lower, middle) = (nodes.len(), range.start + cut.partition(memory, examples));
        nodes[node] = Node::fork(cut, lower - node);
        nodes.extend([Node::default(); 2]);
        self.buds.push(Bud { node: lower + 1, examples: middle..range.end, depth: depth + 1 });
        self.buds.push(Bud { node: lower, examples: range.start..middle, depth: depth + 1 });
    }
}
