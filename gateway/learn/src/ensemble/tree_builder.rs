//! A tree that is being grown, a share of the work at a time.

use std::ops::Range;

use super::cut::Cutter;
use super::examples::{Example, ExampleBuffer};
use super::tree::{Tree, TreeLimits, TreeNode};
use crate::random::SeededRng;

/// A node that has yet to become a fork or a leaf.
struct OpenNode {
    node: usize,
    examples: Range<usize>,
    depth: u8,
}

pub(super) struct TreeBuilder {
    shape: TreeLimits,
    pub examples: Vec<Example>,
    buds: Vec<OpenNode>,
    cutter: Cutter,
    /// So far, in about the time that it takes to look at one value.
    work: usize,
    pub tree: Tree,
    pub dice: SeededRng,
}

impl TreeBuilder {
    /// `examples` is not empty.
    pub fn new(examples: Vec<Example>, shape: TreeLimits, dice: SeededRng) -> Self {
        let (nodes, gains) = (vec![TreeNode::default()], vec![0.0; shape.features]);
        Self {
            shape,
            buds: vec![OpenNode { node: 0, examples: 0..examples.len(), depth: 0 }],
            examples,
            cutter: Cutter::new(shape),
            work: 0,
            tree: Tree { nodes, counts: Vec::new(), gains },
            dice,
        }
    }

    /// Goes on until it has done this much work in all, and returns whether the tree is whole.
    /// The tree is the same however the work is divided.
    pub fn grow(&mut self, memory: &ExampleBuffer, most_work: usize) -> bool {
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

    fn open(
        &mut self,
        OpenNode { node, examples: range, depth }: OpenNode,
        memory: &ExampleBuffer,
    ) {
        let Tree { nodes, counts, gains } = &mut self.tree;
        let examples = &mut self.examples[range.clone()];
        self.work += examples.len();
        let best = || self.cutter.best(memory, examples, &mut self.dice);
        let Some((cut, gain)) = (depth < self.shape.depth).then(best).flatten() else {
            let start = counts.len();
            nodes[node] = TreeNode::leaf(start / self.shape.classes);
            counts.resize(start + self.shape.classes, 0);
            return examples.iter().for_each(|it| counts[start + it.class.index()] += 1);
        };
        self.work += self.cutter.work(examples.len());
        gains[cut.feature] += gain * examples.len() as f32;
        let (lower, middle) = (nodes.len(), range.start + cut.partition(memory, examples));
        nodes[node] = TreeNode::fork(cut, lower - node);
        nodes.extend([TreeNode::default(); 2]);
        self.buds.push(OpenNode { node: lower + 1, examples: middle..range.end, depth: depth + 1 });
        self.buds.push(OpenNode { node: lower, examples: range.start..middle, depth: depth + 1 });
    }
}
