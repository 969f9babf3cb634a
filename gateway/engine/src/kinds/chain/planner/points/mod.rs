//! Operating points: which threshold each stage applies to each source.
//!
//! [`survey`] turns one source's recent items into the settings worth considering, and [`choose`]
//! picks one for every source within the stages' capacities. An item passes a stage when its score
//! is at least the threshold, so −∞ is open and +∞ is shut.

mod branch_and_bound;
mod choice;
mod cuts;
mod direct;
mod frontier;
mod product;
#[cfg(test)]
mod tests;

pub(super) use self::choice::{Demand, choose};
use crate::kinds::chain::workers::StageFlow;

const MOST_STAGES: usize = 8;
/// Fewer say too little about where the positives lie.
const LEAST_POSITIVES: usize = 5;

/// What is known of one past item.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScoredItem {
    /// Of the stages that ran, from the first. NaN where it could not be scored.
    pub scores: Vec<f32>,
    /// How many stages the thresholds sent it to. Any beyond ran only as an audit.
    pub sent: u8,
    /// The chance, at the time, that an item which was stopped ran on as an audit.
    pub audit: f32,
    pub label: Option<bool>,
    /// Whether each stage's own concept holds. Empty if none is known.
    pub truths: Vec<Option<bool>>,
}

impl ScoredItem {
    /// How many items this one stands for at a stage that ran.
    fn weight(&self, stage: usize) -> Option<f64> {
        let chance = if stage < usize::from(self.sent) { 1.0 } else { self.audit };
        // Single precision leaves room for sums of weights to be exact, so that ties are too.
        Some(f64::from(1.0 / chance)).filter(|weight| weight.is_finite() && *weight > 0.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Search {
    /// Counts how every setting would have done on the labels.
    Labels,
    /// The same, with the last stage's decision at its fixed threshold as the label.
    Verdict,
    /// Multiplies the stages' ROC curves, for concepts that are independent.
    Independent,
    /// The same, for concepts that each imply the one before.
    Nested,
}

/// A setting of the thresholds, and what it does to a source's items.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Point {
    pub thresholds: Vec<f32>,
    /// The share of items that should pass the whole chain.
    pub prior: f64,
    /// The share that should and do: G.
    pub true_passes: f64,
    /// The share that do: F.
    pub passes: f64,
    /// The share sent to each stage.
    pub reach: Vec<f64>,
    /// G and F after each stage over those before it. From 1 and 1, they multiply to G and F.
    pub filters: Vec<StageFlow>,
}

impl Point {
    /// `theta` is the weight of a false alarm.
    pub fn utility(&self, theta: f64) -> f64 {
        utility(StageFlow { true_passes: self.true_passes, passes: self.passes }, theta)
    }
}

pub(crate) fn utility(flow: StageFlow, theta: f64) -> f64 {
    flow.true_passes - theta * (flow.passes - flow.true_passes)
}

/// The settings that no other beats on utility and on every stage's reach, the most useful first,
/// and one that shuts the first free stage. `fixed` gives each stage's threshold, unless free.
///
/// Examples that lack what the search needs are passed over. `None` if that leaves fewer than five
/// positives, at any stage in the case of a product.
pub(crate) fn survey<'a>(
    search: Search,
    examples: impl Iterator<Item = &'a ScoredItem>,
    fixed: &[Option<f32>],
    theta: f64,
) -> Option<Vec<Point>> {
    if !(1..=MOST_STAGES).contains(&fixed.len()) {
        return None;
    }
    Some(match search {
        Search::Labels | Search::Verdict => {
            frontier::pareto_points(&direct::SettingCounts::new(search, examples, fixed)?, theta)
        }
        Search::Independent | Search::Nested => {
            frontier::pareto_points(&product::Curves::new(search, examples, fixed)?, theta)
        }
    })
}
