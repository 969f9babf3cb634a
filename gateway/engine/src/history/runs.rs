//! Values for stretches of time, so that a week's booking costs what a minute's does.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

/// Stretches in rising order, none of which overlap.
pub(super) type Stretches<V> = SmallVec<[(Range<u64>, V); 2]>;

/// Runs that do not overlap. Neighbours with one value are one run.
#[derive(Clone, Debug, PartialEq)]
pub struct Runs<V>(BTreeMap<u64, (u64, V)>);

impl<V> Default for Runs<V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<V: Copy + PartialEq> Runs<V> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Range<u64>, V)> + ExactSizeIterator + Clone {
        self.0.iter().map(|(start, (end, value))| (*start..*end, *value))
    }

    /// The last run that starts before a point.
    pub fn last_before(&self, at: u64) -> Option<(Range<u64>, V)> {
        self.0.range(..at).next_back().map(|(start, (end, value))| (*start..*end, *value))
    }

    pub fn get(&self, at: u64) -> Option<V> {
        let run = self.0.range(..=at).next_back().filter(|(_, (end, _))| at < *end);
        run.map(|(_, (_, value))| *value)
    }

    /// The runs that overlap a range, cut to it.
    pub fn within(&self, range: Range<u64>) -> impl DoubleEndedIterator<Item = (Range<u64>, V)> {
        let first = self.last_before(range.start).map_or(range.start, |(run, _)| run.start);
        (self.0.range(first..range.end.max(first)))
            .map(move |(start, (end, value))| (overlap(&range, &(*start..*end)), *value))
            .filter(|(part, _)| !part.is_empty())
    }

    /// Cuts a whole range into stretches, each with its value or none.
    pub fn survey(&self, range: Range<u64>) -> Stretches<Option<V>> {
        let (mut stretches, mut next) = (Stretches::new(), range.start);
        for (run, value) in self.within(range.clone()) {
            stretches.extend((next < run.start).then_some((next..run.start, None)));
            next = run.end;
            stretches.push((run, Some(value)));
        }
        stretches.extend((next < range.end).then_some((next..range.end, None)));
        stretches
    }

    pub fn set(&mut self, range: Range<u64>, value: V) {
        let Range { start, mut end } = range;
        if start >= end {
            return;
        }
        if self.0.last_key_value().is_some_and(|(_, (last_end, _))| start < *last_end) {
            self.clear(start..end);
            if let Some(&(after_end, _)) = self.0.get(&end).filter(|(_, after)| *after == value) {
                self.0.remove(&std::mem::replace(&mut end, after_end));
            }
        }
        match self.0.range_mut(..start).next_back() {
            Some((_, before)) if *before == (start, value) => before.0 = end,
            _ => _ = self.0.insert(start, (end, value)),
        }
    }

    pub fn clear(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.cut_at(range.start);
            self.cut_at(range.end);
            self.0.extract_if(range, |_, _| true).for_each(drop);
        }
    }

    fn cut_at(&mut self, at: u64) {
        if let Some((_, run)) = self.0.range_mut(..at).next_back().filter(|(_, run)| at < run.0) {
            let rest = *run;
            run.0 = at;
            self.0.insert(at, rest);
        }
    }
}

impl<V: Copy + PartialEq> FromIterator<(Range<u64>, V)> for Runs<V> {
    /// Where two overlap, the later stands.
    fn from_iter<I: IntoIterator<Item = (Range<u64>, V)>>(runs: I) -> Self {
        let mut all = Self::default();
        runs.into_iter().for_each(|(range, value)| all.set(range, value));
        all
    }
}

/// It is empty, and may end before it starts, if they have nothing in common.
pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// Where two lists of stretches overlap, with the values of both.
pub(super) fn intersect<A: Copy, B: Copy>(
    first: impl IntoIterator<Item = (Range<u64>, A)>,
    second: impl IntoIterator<Item = (Range<u64>, B)>,
) -> impl Iterator<Item = (Range<u64>, A, B)> {
    let (mut first, mut second) = (first.into_iter().peekable(), second.into_iter().peekable());
    std::iter::from_fn(move || {
        loop {
            let ((a, of_a), (b, of_b)) = (first.peek()?.clone(), second.peek()?.clone());
            if a.end <= b.end {
                first.next();
            } else {
                second.next();
            }
            if !overlap(&a, &b).is_empty() {
                return Some((overlap(&a, &b), of_a, of_b));
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_agree_with_a_value_for_every_point() {
        let (mut rng, mut runs) = (fastrand::Rng::with_seed(1), Runs::default());
        let mut values = [None; 400];
        for _ in 0..1_000 {
            let (start, value) = (rng.usize(..380), Some(rng.u8(..3)).filter(|it| *it > 0));
            let end = start + rng.usize(..20);
            values[start..end].fill(value);
            match value {
                Some(value) => runs.set(start as u64..end as u64, value),
                None => runs.clear(start as u64..end as u64),
            }
            assert!((0..).zip(values).all(|(at, value)| runs.get(at) == value));
            let surveyed = runs.survey(100..300).into_iter();
            let each = surveyed.flat_map(|(range, value)| range.map(move |_| value));
            assert!(each.eq(values[100..300].iter().copied()));
        }
        let stretches = values.chunk_by(|a, b| a == b).filter(|run| run[0].is_some());
        assert_eq!(runs.len(), stretches.count());
    }

    #[test]
    fn an_intersection_has_each_overlap_once() {
        let both = intersect([(0..5, 'a'), (5..6, 'b'), (9..12, 'c')], [(3..10, 1), (11..20, 2)]);
        let expected = [(3..5, 'a', 1), (5..6, 'b', 1), (9..10, 'c', 1), (11..12, 'c', 2)];
        assert_eq!(Vec::from_iter(both), expected);
    }
}
