//! One site's labels, as runs of slots. A slot keeps its first label.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::{Key, stored};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Run {
    end: Key,
    is_incident: bool,
}

stored!(Run { end, is_incident });

/// Runs that do not overlap, by their first slots.
#[derive(Clone, Debug, Default)]
pub(super) struct Runs(BTreeMap<Key, Run>);

stored!(Runs { 0 } if is_sound);

impl Runs {
    fn is_sound(&self) -> bool {
        self.0.iter().all(|(start, run)| *start < run.end)
            && self.0.iter().is_sorted_by(|(_, run), (next, _)| run.end <= **next)
    }

    /// Cuts `keys` into stretches, each with its label or none.
    pub fn survey(&self, keys: Range<Key>) -> Vec<(Range<Key>, Option<bool>)> {
        let first = self.0.range(..=keys.start).next_back().map_or(keys.start, |(start, _)| *start);
        let (mut stretches, mut next) = (Vec::new(), keys.start);
        for (&start, run) in self
            .0
            .range(first..)
            .take_while(|(start, _)| **start < keys.end)
            .filter(|(_, run)| run.end > keys.start)
        {
            stretches.extend([
                (next..start, None),
                (next.max(start)..run.end.min(keys.end), Some(run.is_incident)),
            ]);
            next = run.end;
        }
        stretches.push((next..keys.end, None));
        stretches.retain(|(keys, _)| !keys.is_empty());
        stretches
    }

    /// Adds slots that have no label yet.
    pub fn insert(&mut self, mut keys: Range<Key>, is_incident: bool) {
        if let Some(after) =
            self.0.get(&keys.end).copied().filter(|after| after.is_incident == is_incident)
        {
            self.0.remove(&std::mem::replace(&mut keys.end, after.end));
        }
        match self.0.range_mut(..keys.start).next_back() {
            Some((_, before)) if *before == (Run { end: keys.start, is_incident }) => {
                before.end = keys.end
            }
            _ => _ = self.0.insert(keys.start, Run { end: keys.end, is_incident }),
        }
    }

    /// Removes and returns what lies before `end`.
    pub fn take_before(&mut self, end: Key) -> Vec<(Range<Key>, bool)> {
        let mut taken = Vec::new();
        while let Some((start, run)) = self
            .0
            .first_entry()
            .filter(|first| *first.key() < end)
            .map(|first| first.remove_entry())
        {
            taken.push((start..run.end.min(end), run.is_incident));
            self.0.extend((run.end > end).then_some((end, run)));
        }
        taken
    }

    /// Forgets the oldest runs beyond this many.
    pub fn trim(&mut self, most: usize) {
        while self.0.len() > most {
            self.0.pop_first();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_agree_with_a_label_for_every_slot() {
        let (mut dice, mut runs, mut slots) =
            (fastrand::Rng::with_seed(1), Runs::default(), [None; 400]);
        for _ in 0..300 {
            let (start, is_incident) = (dice.u64(..390), dice.bool());
            let keys = Key(start)..Key(start + dice.u64(..10));
            let survey = runs.survey(keys.clone());
            let labels = survey
                .iter()
                .flat_map(|(keys, label)| (keys.start.0..keys.end.0).map(move |key| (key, *label)));
            assert!(labels.eq((keys.start.0..keys.end.0).map(|key| (key, slots[key as usize]))));
            for (keys, _) in survey.into_iter().filter(|(_, label)| label.is_none()) {
                slots[keys.start.0 as usize..keys.end.0 as usize].fill(Some(is_incident));
                runs.insert(keys, is_incident);
            }
        }
        assert_eq!(
            runs.0.len(),
            slots.chunk_by(|a, b| a == b).filter(|run| run[0].is_some()).count()
        );
        let taken: u64 =
            runs.take_before(Key(200)).iter().map(|(keys, _)| keys.end.0 - keys.start.0).sum();
        assert!(taken as usize == slots[..200].iter().flatten().count() && runs.is_sound());
    }
}
