//! The direct search: counts what every setting would have done to the items with every score.

use super::cuts::cuts;
use super::frontier::ErrorModel;
use super::{ScoredItem, Search};
use crate::kinds::chain::workers::StageFlow;

pub(super) struct SettingCounts {
    cuts: Vec<Vec<f32>>,
    /// For each stage and each choice of cuts up to it, the weight that gets through.
    passed: Vec<Vec<StageFlow>>,
    /// The weight of the positives, and of everything.
    total: StageFlow,
}

impl SettingCounts {
    pub fn new<'a>(
        search: Search,
        examples: impl Iterator<Item = &'a ScoredItem>,
        fixed: &[Option<f32>],
    ) -> Option<Self> {
        let last = fixed.len() - 1;
        let verdict = if search == Search::Verdict { Some(fixed[last]?) } else { None };
        let usable = |example: &'a ScoredItem| {
            let scores = example.scores.get(..=last)?;
            let label = verdict.map(|threshold| scores[last] >= threshold).or(example.label)?;
            let weight = example.weight(last)?;
            let flow = StageFlow { true_passes: f64::from(label) * weight, passes: weight };
            (!scores.iter().any(|score| score.is_nan())).then_some((scores, flow))
        };
        let rows: Vec<(&[f32], StageFlow)> = examples.filter_map(usable).collect();
        let positives: Vec<_> = rows.iter().filter(|(_, flow)| flow.true_passes > 0.0).collect();
        let stage_cuts = |stage: usize| {
            let scored = positives.iter().map(|(scores, flow)| (scores[stage], flow.passes));
            cuts(search, fixed, stage, scored)
        };
        let cuts: Vec<Vec<f32>> = (0..=last).map(stage_cuts).collect::<Option<_>>()?;

        let mut passed = histograms(&cuts, &rows);
        for (stage, cells) in passed.iter_mut().enumerate() {
            sum_suffixes(cells, &cuts[..=stage]);
        }
        let mut total = StageFlow::default();
        rows.iter().for_each(|(_, flow)| add(&mut total, *flow));
        Some(Self { cuts, passed, total })
    }
}

/// Puts each row in the cell of the highest cuts that it passes, as far as it passes any.
fn histograms(cuts: &[Vec<f32>], rows: &[(&[f32], StageFlow)]) -> Vec<Vec<StageFlow>> {
    let mut histograms: Vec<Vec<StageFlow>> = (1..=cuts.len())
        .map(|stages| vec![StageFlow::default(); cuts[..stages].iter().map(Vec::len).product()])
        .collect();
    for (scores, flow) in rows {
        let mut cell = 0;
        for ((cuts, score), cells) in cuts.iter().zip(*scores).zip(&mut histograms) {
            let passed = cuts.iter().filter(|cut| score >= cut).count();
            let Some(highest) = passed.checked_sub(1) else { break };
            cell = cell * cuts.len() + highest;
            add(&mut cells[cell], *flow);
        }
    }
    histograms
}

/// Adds to each cell all those whose cuts are no lower, one stage's axis at a time.
fn sum_suffixes(cells: &mut [StageFlow], cuts: &[Vec<f32>]) {
    let mut stride = 1;
    for axis in cuts.iter().rev() {
        for block in cells.chunks_mut(stride * axis.len()) {
            for cell in (0..block.len() - stride).rev() {
                let higher = block[cell + stride];
                add(&mut block[cell], higher);
            }
        }
        stride *= axis.len();
    }
}

fn add(sum: &mut StageFlow, flow: StageFlow) {
    sum.true_passes += flow.true_passes;
    sum.passes += flow.passes;
}

impl ErrorModel for SettingCounts {
    fn cuts(&self) -> &[Vec<f32>] {
        &self.cuts
    }

    fn prior(&self) -> f64 {
        self.total.true_passes / self.total.passes
    }

    fn after(&self, stage: usize, cell: usize, _before: StageFlow) -> StageFlow {
        let StageFlow { true_passes, passes } = self.passed[stage][cell];
        StageFlow {
            true_passes: true_passes / self.total.passes,
            passes: passes / self.total.passes,
        }
    }

    /// Which items got through matters, and not only how many.
    fn keeps_dominance(&self) -> bool {
        false
    }
}
