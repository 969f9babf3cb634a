//! The thresholds that are tried at each stage.

use super::{LEAST_POSITIVES, Search};

const MOST_QUANTILES: usize = 16;
/// Allows 16 quantiles for up to three free stages, 8 for four, then 5, 3, 2 and 2.
const MOST_SETTINGS: usize = 8192;

/// A positive example's score and weight.
pub(super) type Positive = (f32, f64);

/// A stage's thresholds, rising. `None` with too few positives.
pub(super) fn cuts(
    search: Search,
    fixed: &[Option<f32>],
    stage: usize,
    positives: impl Iterator<Item = Positive>,
) -> Option<Vec<f32>> {
    let mut positives: Vec<Positive> = positives.collect();
    if positives.len() < LEAST_POSITIVES {
        return None;
    }
    if let Some(threshold) = fixed[stage] {
        return Some(vec![threshold]);
    }
    positives.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let free = fixed.iter().filter(|threshold| threshold.is_none()).count() as u32;
    let fits = |count: &usize| (*count as u64 + 1).pow(free) <= MOST_SETTINGS as u64;
    let count = (1..=MOST_QUANTILES).rfind(fits)?;

    let mut cuts = if search == Search::Verdict {
        conservative_quantiles(&positives, count)
    } else {
        quantiles(&positives, count)
    };
    cuts.retain(|cut| cut.is_finite());
    cuts.push(f32::NEG_INFINITY);
    if fixed[..stage].iter().all(Option::is_some) {
        cuts.push(f32::INFINITY);
    }
    cuts.sort_unstable_by(f32::total_cmp);
    cuts.dedup();
    Some(cuts)
}

/// The highest scores that lose at most (step / count)^1.5 of the weight, for each step from 0.
///
/// They crowd at the low end, since a good classifier's best threshold loses only a few percent.
fn quantiles(sorted: &[Positive], count: usize) -> Vec<f32> {
    let total: f64 = sorted.iter().map(|(_, weight)| weight).sum();
    let loss = |step: usize| libm::pow(step as f64 / count as f64, 1.5);
    let (mut cuts, mut so_far) = (Vec::new(), 0.0);
    for &(score, weight) in sorted {
        so_far += weight;
        while cuts.len() < count && total * loss(cuts.len()) < so_far {
            cuts.push(score);
        }
    }
    cuts
}

/// Quantiles for a search in which no false alarm is possible, so that a cut only ever saves work.
///
/// A cut at the lowest positive would look free and always be taken. It would then creep upwards,
/// since only audits see below it. The cut that looks free therefore lies as far under the lowest
/// positive as the lower quartile lies over it. For when capacity is short there is also one just
/// above the lowest, whose loss shows.
fn conservative_quantiles(sorted: &[Positive], count: usize) -> Vec<f32> {
    let lowest = sorted[0].0;
    let quartile = sorted[(sorted.len() / 4).max(LEAST_POSITIVES - 1)].0;
    let mut cuts = quantiles(sorted, (count - 1).max(2));
    cuts.retain(|cut| *cut > lowest);
    if count > 2 {
        cuts.extend(sorted.iter().map(|(score, _)| *score).find(|score| *score > lowest));
    }
    cuts.push(lowest - (quartile - lowest));
    cuts
}
