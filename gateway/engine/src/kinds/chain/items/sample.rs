//! A source's labelled items, for the direct search.
//!
//! An item that was stopped has a label but lacks the later scores. Leaving it out, and weighting
//! the few audited ones by 1 / audit rate, makes one lucky audit count for twenty items. So it
//! borrows each missing score instead, from an item with the same label and the nearest earlier
//! scores. Whether a stage ran depends only on those, so the lender is a fair stand-in.

use std::collections::BTreeMap;

use fogline_core::{Key, stored};

use crate::kinds::chain::planner::ScoredItem;

/// How many of the newest possible lenders are looked at.
const LENDERS: usize = 256;
/// So many of the nearest take turns, so that no single one decides a region.
const NEAREST: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct LabelledItem {
    /// With every score.
    pub example: ScoredItem,
    /// How many of those are its own.
    measured: u8,
}

stored!(LabelledItem { example, measured } if is_sound);

impl LabelledItem {
    fn is_sound(&self) -> bool {
        usize::from(self.measured) <= self.example.scores.len()
    }

    /// `None` if a score is missing and nobody has one to lend. `turn` picks among the nearest.
    pub fn of(
        mut scores: Vec<f32>,
        label: bool,
        stages: usize,
        cases: &BTreeMap<Key, Self>,
        turn: usize,
    ) -> Option<Self> {
        if scores.iter().any(|score| score.is_nan()) {
            return None;
        }
        let measured = scores.len() as u8;
        for stage in scores.len()..stages {
            let can_lend =
                |it: &&Self| it.example.label == Some(label) && usize::from(it.measured) > stage;
            let lenders = cases.values().rev().filter(can_lend).take(LENDERS);
            let lenders: Vec<&[f32]> = lenders.map(|case| &case.example.scores[..]).collect();
            let nearest = nearest(&scores, &lenders);
            scores.push(lenders[*nearest.get(turn.checked_rem(nearest.len())?)?][stage]);
        }
        let example = ScoredItem {
            scores,
            sent: stages as u8,
            audit: 1.0,
            label: Some(label),
            truths: Vec::new(),
        };
        Some(Self { example, measured })
    }
}

/// The places of the nearest lenders. Distance is in ranks, since scores have any scale.
fn nearest(scores: &[f32], lenders: &[&[f32]]) -> Vec<usize> {
    let mut distances = vec![0; lenders.len()];
    for (stage, own) in scores.iter().enumerate() {
        let mut order: Vec<usize> = (0..lenders.len()).collect();
        order.sort_by(|a, b| lenders[*a][stage].total_cmp(&lenders[*b][stage]));
        let own_rank = order.partition_point(|it| lenders[*it][stage] < *own);
        let mut rank = 0;
        for tied in order.chunk_by(|a, b| lenders[*a][stage] == lenders[*b][stage]) {
            tied.iter().for_each(|lender| distances[*lender] += own_rank.abs_diff(rank));
            rank += tied.len();
        }
    }
    let mut places: Vec<usize> = (0..lenders.len()).collect();
    places.sort_by_key(|place| distances[*place]);
    places.truncate(NEAREST);
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten positives whose later scores are their first plus 100 and 200, and ten such negatives.
    fn cases() -> BTreeMap<Key, LabelledItem> {
        let case = |place: u8| {
            let (first, label) = (f32::from(place / 2), place.is_multiple_of(2));
            let sign = if label { 1.0 } else { -1.0 };
            let scores = vec![first, sign * (first + 100.0), sign * (first + 200.0)];
            (Key(place.into()), LabelledItem::of(scores, label, 3, &BTreeMap::new(), 0).unwrap())
        };
        (0..20).map(case).collect()
    }

    #[test]
    fn missing_scores_come_in_turn_from_the_nearest_items_with_the_same_label() {
        let borrowed = |label, turn| LabelledItem::of(vec![4.0], label, 2, &cases(), turn).unwrap();
        let seconds = [0, 1, 2].map(|turn| borrowed(true, turn).example.scores[1]);
        assert_eq!(seconds, [104.0, 105.0, 103.0]);
        assert_eq!(borrowed(false, 0).example.scores, [4.0, -104.0]);
    }

    #[test]
    fn a_borrowed_score_is_never_lent_on() {
        let stopped = LabelledItem::of(vec![4.0], true, 3, &cases(), 0).unwrap();
        assert_eq!(stopped.example.scores, [4.0, 104.0, 204.0]);
        assert!(LabelledItem::of(vec![4.0], true, 3, &[(Key(0), stopped)].into(), 0).is_none());
    }
}
