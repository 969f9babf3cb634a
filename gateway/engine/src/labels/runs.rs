//! Marks for stretches of keys, so that a week's booking costs what a minute's does.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::Key;
use fogline_core::learn::Class;

use super::mark::{Claim, Mark};
use super::outcome::{Outcome, Outcomes};

/// The most separate intervals that wait for their time, for one room, site or source.
pub(crate) const MAX_BOOKINGS: usize = 50_000;

pub fn count(keys: &Range<Key>) -> u64 {
    keys.end.0.saturating_sub(keys.start.0)
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct MarkRun {
    pub(super) end: Key,
    pub(super) mark: Mark,
}

/// Runs that do not overlap, by their first keys. What none of them covers is blank.
#[derive(Clone, Debug, Default)]
pub struct MarkRuns(pub(super) BTreeMap<Key, MarkRun>);

impl MarkRuns {
    pub(super) fn is_sound(&self) -> bool {
        self.0.iter().all(|(start, run)| *start < run.end)
            && self.0.iter().is_sorted_by(|(_, run), (next, _)| run.end <= **next)
    }

    /// Whether restored runs are of a task with this many classes.
    pub fn fit(&self, classes: usize) -> bool {
        self.0.values().all(|run| run.mark.fits(classes))
    }

    pub fn get(&self, key: Key) -> Mark {
        let run = self.0.range(..=key).next_back().filter(|(_, run)| key < run.end);
        run.map_or_else(Mark::default, |(_, run)| run.mark)
    }

    /// The stretches among `keys` that are not blank.
    pub fn within(&self, keys: Range<Key>) -> impl Iterator<Item = (Range<Key>, Mark)> {
        let first = self.0.range(..=keys.start).next_back().map_or(keys.start, |(start, _)| *start);
        (self.0.range(first..))
            .take_while(move |(start, _)| **start < keys.end)
            .map(move |(start, run)| (keys.start.max(*start)..keys.end.min(run.end), run.mark))
            .filter(|(keys, _)| !keys.is_empty())
    }

    /// Cuts `keys` into stretches, each with its mark, blank or not.
    pub fn survey(&self, keys: Range<Key>) -> Vec<(Range<Key>, Mark)> {
        let (mut stretches, mut next) = (Vec::new(), keys.start);
        for (marked, mark) in self.within(keys.clone()) {
            stretches.push((next..marked.start, Mark::default()));
            next = marked.end;
            stretches.push((marked, mark));
        }
        stretches.push((next..keys.end, Mark::default()));
        stretches.retain(|(keys, _)| !keys.is_empty());
        stretches
    }

    pub fn set(&mut self, keys: Range<Key>, mark: Mark) {
        let Range { start, mut end } = keys;
        if start >= end {
            return;
        }
        self.cut_at(start);
        self.cut_at(end);
        self.0.extract_if(start..end, |_, _| true).for_each(drop);
        if mark.is_blank() {
            return;
        }
        if let Some(after) = self.0.get(&end).copied().filter(|after| after.mark == mark) {
            self.0.remove(&std::mem::replace(&mut end, after.end));
        }
        match self.0.range_mut(..start).next_back() {
            Some((_, before)) if *before == (MarkRun { end: start, mark }) => before.end = end,
            _ => _ = self.0.insert(start, MarkRun { end, mark }),
        }
    }

    fn cut_at(&mut self, key: Key) {
        if let Some((_, run)) = self.0.range_mut(..key).next_back().filter(|(_, run)| key < run.end)
        {
            let rest = *run;
            run.end = key;
            self.0.insert(key, rest);
        }
    }

    /// Shows `change` the mark of each stretch of `keys`, and counts its outcome for every key there.
    pub fn amend(
        &mut self,
        keys: Range<Key>,
        mut change: impl FnMut(&Range<Key>, &mut Mark) -> Outcome,
    ) -> Outcomes {
        let mut outcomes = Outcomes::default();
        for (keys, before) in self.survey(keys) {
            let mut mark = before;
            outcomes.add_many(change(&keys, &mut mark), count(&keys));
            if mark != before {
                self.set(keys, mark);
            }
        }
        outcomes
    }

    /// Keeps a claim for records that have yet to come. With `most` runs there is room for no other.
    pub fn reserve(&mut self, keys: Range<Key>, claim: Claim, most: usize) -> Outcomes {
        let is_full = self.0.len() >= most;
        self.amend(keys, |_, mark| {
            let mut reserved = *mark;
            let outcome = reserved.reserve(claim);
            if is_full && mark.is_blank() && !reserved.is_blank() {
                return Outcome::Refused;
            }
            *mark = reserved;
            outcome
        })
    }

    /// Removes and returns what lies before `end`.
    pub fn take_before(&mut self, end: Key) -> Vec<(Range<Key>, Mark)> {
        self.cut_at(end);
        let taken = self.0.extract_if(..end, |_, _| true);
        taken.map(|(start, run)| (start..run.end, run.mark)).collect()
    }

    /// Removes and returns the oldest runs that end by `now`, until fewer than `most` are left.
    pub fn make_room(&mut self, most: usize, now: Key) -> Vec<(Range<Key>, Mark)> {
        let mut taken = Vec::new();
        while self.0.len() >= most
            && let Some(first) = self.0.first_entry().filter(|first| first.get().end <= now)
        {
            let (start, run) = first.remove_entry();
            taken.push((start..run.end, run.mark));
        }
        taken
    }

    /// See [`Mark::renumbered`].
    pub fn renumbered(&self, renumber: impl Fn(Class) -> Option<Class>) -> Self {
        let mut runs = Self::default();
        for (start, run) in &self.0 {
            runs.set(*start..run.end, run.mark.renumbered(&renumber));
        }
        runs
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::labels::mark::Action;

    #[test]
    fn runs_agree_with_a_mark_for_every_key() {
        let (mut rng, mut runs) = (fastrand::Rng::with_seed(1), MarkRuns::default());
        let mut marks = [Mark::default(); 400];
        for _ in 0..500 {
            let actions = [Action::Label, Action::Assume, Action::Correct, Action::Withdraw];
            let claim = Claim::of(actions[rng.usize(..4)], rng.u8(..2));
            let start = rng.usize(..380);
            let (keys, mut expected) = (start..start + rng.usize(..20), Outcomes::default());
            marks[keys.clone()].iter_mut().for_each(|mark| expected.add(mark.reserve(claim)));
            let keys = Key(keys.start as u64)..Key(keys.end as u64);
            assert_eq!(runs.reserve(keys, claim, usize::MAX), expected);
            assert!((0..).zip(marks).all(|(key, mark)| runs.get(Key(key)) == mark));
        }
        let stretches = marks.chunk_by(|a, b| a == b).filter(|run| !run[0].is_blank());
        assert_eq!(runs.0.len(), stretches.count());
        let taken: u64 = runs.take_before(Key(200)).iter().map(|(keys, _)| count(keys)).sum();
        assert_eq!(taken as usize, marks[..200].iter().filter(|mark| !mark.is_blank()).count());
        assert!(runs.is_sound());
    }

    #[test]
    fn a_full_table_refuses_a_booking_and_gives_up_only_the_past() {
        let (mut runs, claim) = (MarkRuns::default(), Claim::of(Action::Label, 1));
        let book = |runs: &mut MarkRuns, at| runs.reserve(Key(at)..Key(at + 1), claim, 2).summary();
        let outcomes = [10, 20, 30, 20].map(|at| book(&mut runs, at));
        assert_eq!(outcomes[1..], [Outcome::Pending, Outcome::Refused, Outcome::Duplicate]);
        assert_eq!(runs.make_room(2, Key(10)), []);
        assert_eq!(runs.make_room(2, Key(25)).len(), 1);
        assert_eq!(book(&mut runs, 30), Outcome::Pending);
    }
}
