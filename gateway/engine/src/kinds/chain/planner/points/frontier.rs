//! Extends settings stage by stage over the grid of cuts, and keeps those that nothing beats.

use super::{MOST_STAGES, Point, utility};
use crate::kinds::chain::workers::StageFlow;

/// Predicts what any setting on a grid lets through.
pub(super) trait ErrorModel {
    /// Each stage's thresholds, rising.
    fn cuts(&self) -> &[Vec<f32>];

    fn prior(&self) -> f64;

    /// G and F after a stage. `cell` numbers the cuts up to that stage's, which varies fastest.
    fn after(&self, stage: usize, cell: usize, before: StageFlow) -> StageFlow;

    /// Whether more G and less F after one stage mean the same after any further ones.
    fn keeps_dominance(&self) -> bool;
}

/// Cuts for the first `stages` stages.
#[derive(Clone, Copy)]
struct StageCuts {
    stages: usize,
    cell: usize,
    /// Before each stage, and after the last.
    flows: [StageFlow; MOST_STAGES + 1],
}

impl StageCuts {
    const EMPTY: Self = Self { stages: 0, cell: 0, flows: [StageFlow::WHOLE; MOST_STAGES + 1] };

    fn flow(&self) -> StageFlow {
        self.flows[self.stages]
    }

    fn reach(&self) -> impl Iterator<Item = f64> {
        self.flows[..self.stages].iter().map(|flow| flow.passes)
    }

    fn next_cell(&self, model: &impl ErrorModel, cut: usize) -> usize {
        self.cell * model.cuts()[self.stages].len() + cut
    }

    fn next_flow(&self, model: &impl ErrorModel, cut: usize) -> StageFlow {
        model.after(self.stages, self.next_cell(model, cut), self.flow())
    }

    fn extended(&self, model: &impl ErrorModel, cut: usize) -> Self {
        let mut flows = self.flows;
        flows[self.stages + 1] = self.next_flow(model, cut);
        Self { stages: self.stages + 1, cell: self.next_cell(model, cut), flows }
    }

    /// The last cut changes no stage's reach, so only the most useful one matters.
    fn finished(&self, model: &impl ErrorModel, theta: f64) -> Self {
        let (mut best, mut most) = (0, f64::NEG_INFINITY);
        for cut in 0..model.cuts()[self.stages].len() {
            let utility = utility(self.next_flow(model, cut), theta);
            if utility > most {
                (best, most) = (cut, utility);
            }
        }
        self.extended(model, best)
    }

    fn point(&self, model: &impl ErrorModel) -> Point {
        let (mut thresholds, mut cell) = (vec![0.0; self.stages], self.cell);
        for (threshold, cuts) in thresholds.iter_mut().zip(model.cuts()).rev() {
            *threshold = cuts[cell % cuts.len()];
            cell /= cuts.len();
        }
        let ratio = |after: f64, before: f64| if before > 0.0 { after / before } else { 0.0 };
        let filters = self.flows[..=self.stages].windows(2).map(|pair| StageFlow {
            true_passes: ratio(pair[1].true_passes, pair[0].true_passes),
            passes: ratio(pair[1].passes, pair[0].passes),
        });
        Point {
            thresholds,
            prior: model.prior(),
            true_passes: self.flow().true_passes,
            passes: self.flow().passes,
            reach: self.reach().collect(),
            filters: filters.collect(),
        }
    }
}

pub(super) fn pareto_points(model: &impl ErrorModel, theta: f64) -> Vec<Point> {
    let mut settings = vec![StageCuts::EMPTY];
    for cuts in &model.cuts()[..model.cuts().len() - 1] {
        let mut longer = Vec::with_capacity(settings.len() * cuts.len());
        for setting in &settings {
            longer.extend((0..cuts.len()).map(|cut| setting.extended(model, cut)));
        }
        settings = if model.keeps_dominance() {
            undominated(&longer, |flow| (flow.true_passes, flow.passes))
        } else {
            longer
        };
    }
    settings.iter_mut().for_each(|setting| *setting = setting.finished(model, theta));
    let mut settings = undominated(&settings, |flow| (utility(flow, theta), 0.0));

    let shut = model.cuts().iter().fold(StageCuts::EMPTY, |setting, cuts| {
        setting.extended(model, cuts.iter().position(|cut| *cut == f32::INFINITY).unwrap_or(0))
    });
    if settings.iter().all(|setting| setting.cell != shut.cell) {
        settings.push(shut);
    }
    settings.iter().map(|setting| setting.point(model)).collect()
}

/// Drops each setting for which another has no less gain, no more loss and no more reach anywhere.
/// The rest come by falling gain. Of equals, the earliest stays.
fn undominated(
    settings: &[StageCuts],
    gain_and_loss: impl Fn(StageFlow) -> (f64, f64),
) -> Vec<StageCuts> {
    let mut ranked: Vec<_> = (settings.iter())
        .map(|setting| {
            let (gain, loss) = gain_and_loss(setting.flow());
            (gain, loss, loss + setting.reach().sum::<f64>(), setting)
        })
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.2.total_cmp(&b.2)));
    let mut kept: Vec<(f64, &StageCuts)> = Vec::new();
    for (_, loss, _, setting) in ranked {
        let dominates = |(other_loss, other): &(f64, &StageCuts)| {
            *other_loss <= loss && other.reach().zip(setting.reach()).all(|(a, b)| a <= b)
        };
        if !kept.iter().rev().any(dominates) {
            kept.push((loss, setting));
        }
    }
    kept.into_iter().map(|(_, setting)| *setting).collect()
}
