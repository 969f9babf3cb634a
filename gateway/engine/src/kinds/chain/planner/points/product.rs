//! The product model: each stage has a concept and a ROC curve of its own, and errs independently.

use super::cuts::cuts;
use super::frontier::ErrorModel;
use super::{ScoredItem, Search};
use crate::kinds::chain::workers::StageFlow;

pub(super) struct Curves {
    is_nested: bool,
    cuts: Vec<Vec<f32>>,
    stages: Vec<Curve>,
}

struct Curve {
    /// The chance of the stage's concept; if nested, given the one before.
    prior: f64,
    /// At each cut.
    detection: Vec<f64>,
    false_alarm: Vec<f64>,
}

/// What one example says about one stage.
struct CurvePoint {
    score: f32,
    weight: f64,
    truth: bool,
    /// Whether it meets the condition of the stage's prior.
    is_eligible: bool,
}

impl CurvePoint {
    fn new(example: &ScoredItem, stage: usize, is_nested: bool) -> Option<Self> {
        let score = *example.scores.get(stage).filter(|score| !score.is_nan())?;
        let own = *example.truths.get(stage)?;
        let implied = if is_nested { &example.truths[..stage] } else { &[] };
        let is_eligible = !implied.contains(&Some(false));
        let truth = is_eligible && own?;
        let is_known = !is_eligible || implied.last() != Some(&None);
        is_known.then_some(Self { score, weight: example.weight(stage)?, truth, is_eligible })
    }
}

impl Curves {
    pub fn new<'a>(
        search: Search,
        examples: impl Iterator<Item = &'a ScoredItem>,
        fixed: &[Option<f32>],
    ) -> Option<Self> {
        let examples: Vec<&ScoredItem> = examples.collect();
        let is_nested = search == Search::Nested;
        let mut curves = Self { is_nested, cuts: Vec::new(), stages: Vec::new() };
        for stage in 0..fixed.len() {
            let rows: Vec<CurvePoint> = examples
                .iter()
                .filter_map(|example| CurvePoint::new(example, stage, is_nested))
                .collect();
            let positives = rows.iter().filter(|row| row.truth).map(|row| (row.score, row.weight));
            let cuts = cuts(search, fixed, stage, positives)?;
            curves.stages.push(Curve::new(&rows, &cuts));
            curves.cuts.push(cuts);
        }
        Some(curves)
    }
}

impl Curve {
    fn new(rows: &[CurvePoint], cuts: &[f32]) -> Self {
        // Weights by the number of cuts passed.
        let (mut positives, mut negatives) = (vec![0.0; cuts.len() + 1], vec![0.0; cuts.len() + 1]);
        let mut eligible = 0.0;
        for row in rows {
            let class = if row.truth { &mut positives } else { &mut negatives };
            class[cuts.iter().filter(|cut| row.score >= **cut).count()] += row.weight;
            eligible += f64::from(row.is_eligible) * row.weight;
        }
        Self {
            prior: positives.iter().sum::<f64>() / eligible,
            detection: pass_rates(&positives),
            false_alarm: pass_rates(&negatives),
        }
    }
}

/// The share of a class that passes each cut. One never seen is assumed to pass all but a shut one.
fn pass_rates(weights: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let rate =
        |cuts: usize| if total > 0.0 { weights[cuts..].iter().sum::<f64>() / total } else { 1.0 };
    (1..weights.len()).map(rate).collect()
}

impl ErrorModel for Curves {
    fn cuts(&self) -> &[Vec<f32>] {
        &self.cuts
    }

    fn prior(&self) -> f64 {
        self.stages.iter().map(|curve| curve.prior).product()
    }

    fn after(&self, stage: usize, cell: usize, before: StageFlow) -> StageFlow {
        let Curve { prior, detection, false_alarm } = &self.stages[stage];
        let cut = cell % detection.len();
        if self.cuts[stage][cut] == f32::INFINITY {
            return StageFlow::default();
        }
        let delta = prior * detection[cut];
        if self.is_nested {
            let true_passes = before.true_passes * delta;
            let negatives = before.passes - before.true_passes * prior;
            StageFlow { true_passes, passes: true_passes + negatives * false_alarm[cut] }
        } else {
            let omega = delta + (1.0 - prior) * false_alarm[cut];
            before.then(StageFlow { true_passes: delta, passes: omega })
        }
    }

    /// With nested concepts, more G now can mean more F later.
    fn keeps_dominance(&self) -> bool {
        !self.is_nested
    }
}
