//! A source's labelled items, for the direct search.
//!
//! An item that was stopped has a label but lacks the later scores. Leaving it out, and weighting
//! the few audited ones by 1 / audit rate, makes one lucky audit count for twenty items. So it
//! borrows each missing score instead, from an item with the same label and the nearest earlier
//! scores. Whether a stage ran depends only on those, so the donor is a fair stand-in.

use std::collections::BTreeMap;

use fogline_core::Key;

use crate::kinds::chain::planner::ScoredItem;

/// How many of the newest possible donors are looked at.
const DONORS: usize = 256;
/// So many of the nearest take turns, so that no single one decides a region.
const NEAREST: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct LabelledItem {
    /// With every score.
    pub example: ScoredItem,
    /// How many of those are its own.
    pub(super) measured: u8,
}

impl LabelledItem {
    /// `None` if a score is missing and no donor has it. `turn` picks among the nearest.
    pub fn of(
        mut scores: Vec<f32>,
        label: bool,
        stages: usize,
        labelled: &BTreeMap<Key, Self>,
        turn: usize,
    ) -> Option<Self> {
        if scores.iter().any(|score| score.is_nan()) {
            return None;
        }
        let measured = scores.len() as u8;
        for stage in scores.len()..stages {
            let is_donor =
                |it: &&Self| it.example.label == Some(label) && usize::from(it.measured) > stage;
            let donors = labelled.values().rev().filter(is_donor).take(DONORS);
            let donors: Vec<&[f32]> = donors.map(|item| &item.example.scores[..]).collect();
            let nearest = nearest(&scores, &donors);
            scores.push(donors[*nearest.get(turn.checked_rem(nearest.len())?)?][stage]);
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

/// The places of the nearest donors. Distance is in ranks, since scores have any scale.
fn nearest(scores: &[f32], donors: &[&[f32]]) -> Vec<usize> {
    let mut distances = vec![0; donors.len()];
    for (stage, own) in scores.iter().enumerate() {
        let mut order: Vec<usize> = (0..donors.len()).collect();
        order.sort_by(|a, b| donors[*a][stage].total_cmp(&donors[*b][stage]));
        let own_rank = order.partition_point(|it| donors[*it][stage] < *own);
        let mut rank = 0;
        for tied in order.chunk_by(|a, b| donors[*a][stage] == donors[*b][stage]) {
            tied.iter().for_each(|donor| distances[*donor] += own_rank.abs_diff(rank));
            rank += tied.len();
        }
    }
    let mut places: Vec<usize> = (0..donors.len()).collect();
    places.sort_by_key(|place| distances[*place]);
    places.truncate(NEAREST);
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten positives whose later scores are their first plus 100 and 200, and ten such negatives.
    fn labelled() -> BTreeMap<Key, LabelledItem> {
        let item = |place: u8| {
            let (first, label) = (f32::from(place / 2), place.is_multiple_of(2));
            let sign = if label { 1.0 } else { -1.0 };
            let scores = vec![first, sign * (first + 100.0), sign * (first + 200.0)];
            (Key(place.into()), LabelledItem::of(scores, label, 3, &BTreeMap::new(), 0).unwrap())
        };
        (0..20).map(item).collect()
    }

    #[test]
    fn missing_scores_come_in_turn_from_the_nearest_items_with_the_same_label() {
        let borrowed =
            |label, turn| LabelledItem::of(vec![4.0], label, 2, &labelled(), turn).unwrap();
        let seconds = [0, 1, 2].map(|turn| borrowed(true, turn).example.scores[1]);
        assert_eq!(seconds, [104.0, 105.0, 103.0]);
        assert_eq!(borrowed(false, 0).example.scores, [4.0, -104.0]);
    }

    #[test]
    fn a_borrowed_score_is_never_lent_on() {
        let stopped = LabelledItem::of(vec![4.0], true, 3, &labelled(), 0).unwrap();
        assert_eq!(stopped.example.scores, [4.0, 104.0, 204.0]);
        assert!(LabelledItem::of(vec![4.0], true, 3, &[(Key(0), stopped)].into(), 0).is_none());
    }
}
