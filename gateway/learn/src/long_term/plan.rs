//! Which forests a training grows, and what each of them sees.

use super::examples::KeptExamples;
use super::ranges::TaughtRange;
use super::training::TrainingOrder;
use crate::tree::TreeLimits;

/// The most examples of a tree where rows have no order, and where they have.
const SAMPLE: usize = 2_048;
const ORDERED_SAMPLE: usize = 1_024;
/// Neighbours in time say much the same, so a tree takes one in this many, beyond the first few.
const ORDERED_SAMPLE_DIVISOR: usize = 3;
const FIRST_EXAMPLES: usize = 32;
/// A leaf of fewer would stand for one moment. With very few labels it is a share of them.
const ORDERED_LEAST_TO_CUT: usize = 12;
/// Many features over time tell one stretch from all others by chance. So a node tries enough cuts
/// to find the one that matters, and a switch's own state more often than what is derived from it.
const TRIES_FACTOR: usize = 4;
const MAX_TRIES: usize = 96;
const SWITCH_TRIES: usize = 3;

pub(super) struct ForestPlan {
    pub columns: Vec<usize>,
    pub limits: TreeLimits,
    pub sample: usize,
}

impl ForestPlan {
    /// One forest sees the readings alone, and needs the fewest days. Where rows have an order,
    /// another sees their features over time as well.
    pub fn all(
        examples: &KeptExamples,
        order: &TrainingOrder,
        ranges: &[TaughtRange],
        is_ordered: bool,
    ) -> Vec<Self> {
        let shape = examples.shape;
        let is_usable = |column: &usize| {
            let mut values =
                (0..order.examples).filter_map(|it| examples.record(it)[*column].get());
            let first = values.next();
            values.any(|value| Some(value) != first)
                && shape.meaning(*column).0.is_none_or(|reading| !order.left_out.contains(&reading))
        };
        let plan = |columns: Vec<usize>| {
            let usual = TreeLimits::deep(columns.len(), shape.classes);
            let mut limits = TreeLimits { features: shape.width(), ..usual };
            // With no column to cut on, a tree gives the classes' shares.
            limits.depth *= u8::from(!columns.is_empty());
            if !is_ordered {
                return Self { columns, limits, sample: SAMPLE };
            }
            limits.tries = (TRIES_FACTOR * usual.tries).min(MAX_TRIES);
            limits.least_to_cut =
                (order.examples / ORDERED_LEAST_TO_CUT).clamp(2, ORDERED_LEAST_TO_CUT);
            let sample =
                ORDERED_SAMPLE.min(FIRST_EXAMPLES + order.examples / ORDERED_SAMPLE_DIVISOR);
            Self { columns, limits, sample }
        };
        let readings = Vec::from_iter((0..shape.readings).filter(is_usable));
        let derived = (shape.readings..shape.width()).filter(|_| is_ordered).filter(is_usable);
        let mut over_time = Vec::from_iter(derived);
        if over_time.is_empty() {
            return vec![plan(readings)];
        }
        let tries = |reading: usize| if ranges[reading].is_state { SWITCH_TRIES } else { 1 };
        over_time.extend(readings.iter().flat_map(|it| std::iter::repeat_n(*it, tries(*it))));
        vec![plan(readings), plan(over_time)]
    }
}
