//! Choosing where to cut a node's examples in two.
//!
//! Every candidate lies between two examples of different classes, so cuts suit any scale and fall
//! where the classes meet.

use fogline_core::{Reading, stored};

use super::memory::Example;
use super::tree::Shape;
use crate::learn::Dice;

/// A cut is judged on at most this many of a node's examples.
const JURY: usize = 256;
/// Equal or missing values give no candidate, so there are more draws than tries.
const DRAWS_PER_TRY: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cut {
    pub feature: u32,
    threshold: f32,
    /// A missing value follows the majority.
    missing_is_above: bool,
}

stored!(Cut { feature, threshold, missing_is_above });

impl Cut {
    pub fn is_above(&self, record: &[Reading]) -> bool {
        let value = f32::from(record[self.feature as usize]);
        // Not `||`, which would be a branch that no predictor can learn.
        (value > self.threshold) | (value.is_nan() & self.missing_is_above)
    }

    /// Sorts examples into those below and those above.
    pub fn partition<'s, 'a>(
        self,
        examples: &'s mut [Example<'a>],
    ) -> (&'s mut [Example<'a>], &'s mut [Example<'a>]) {
        let mut below = 0;
        for place in 0..examples.len() {
            let is_below = !self.is_above(examples[place].record);
            examples.swap(below, place);
            below += usize::from(is_below);
        }
        examples.split_at_mut(below)
    }
}

pub(super) struct Cutter<'a> {
    shape: Shape,
    dice: &'a mut Dice,
    /// Scratch: for each class, the jurors below and above.
    tally: Vec<[u32; 2]>,
}

impl<'a> Cutter<'a> {
    pub fn new(shape: Shape, dice: &'a mut Dice) -> Self {
        Self { shape, dice, tally: vec![[0; 2]; shape.classes] }
    }

    /// The best of a few random cuts, and its gain. It leaves neither side empty.
    pub fn best(&mut self, examples: &[Example<'_>]) -> Option<(Cut, f32)> {
        let mut best: Option<(Cut, f32)> = None;
        let mut tries = self.shape.tries.min(examples.len());
        for _ in 0..DRAWS_PER_TRY * self.shape.tries {
            let rivals = self.rivals(examples)?;
            let feature = self.dice.below(self.shape.features);
            let [from, to] = rivals.map(|rival| f32::from(rival.record[feature]));
            let threshold = from + self.dice.0.f32() * (to - from);
            if (from.min(to)..from.max(to)).contains(&threshold) {
                let judged = self.judge(feature, threshold, examples);
                best = best.filter(|best| best.1 >= judged.1).or(Some(judged));
                tries -= 1;
                if tries == 0 {
                    break;
                }
            }
        }
        best
    }

    /// Two examples of different classes, if there are any.
    fn rivals<'e>(&mut self, examples: &[Example<'e>]) -> Option<[Example<'e>; 2]> {
        let one = examples[self.dice.below(examples.len())];
        let (before, after) = examples.split_at(self.dice.below(examples.len()));
        after.iter().chain(before).find(|other| other.class != one.class).map(|other| [one, *other])
    }

    /// A cut, and the Gini impurity that it removes. Missing values gain nothing.
    fn judge(&mut self, feature: usize, threshold: f32, examples: &[Example<'_>]) -> (Cut, f32) {
        self.tally.fill([0; 2]);
        let jury = examples.iter().step_by(examples.len().div_ceil(JURY));
        let jurors = jury.len() as f32;
        for example in jury {
            let value = f32::from(example.record[feature]);
            self.tally[example.class.index()][usize::from(value > threshold)] +=
                u32::from(!value.is_nan());
        }
        let (mut sizes, mut squares) = ([0; 3], [0; 3]);
        for &[below, above] in &self.tally {
            for (part, count) in [below, above, below + above].into_iter().enumerate() {
                sizes[part] += count;
                squares[part] += count * count;
            }
        }
        let [below, above, whole] =
            [0, 1, 2].map(|part| squares[part] as f32 / sizes[part].max(1) as f32);
        (
            Cut { feature: feature as u32, threshold, missing_is_above: sizes[1] > sizes[0] },
            (below + above - whole) / jurors,
        )
    }
}
