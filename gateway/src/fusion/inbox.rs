//! What each site has reported, in the order of the records.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::{Range, RangeInclusive};

use fogline_core::internal::{Loader, Restored, Saver, Stored};
use fogline_core::{Key, stored};

use super::history::Keepable;
use crate::engine::{MISSED_HEARTBEATS, Rejection};

/// A site's word on a record.
pub(super) struct Heard<'a, Report> {
    pub report: &'a Report,
    /// Whether it was sent for this very record, and is not an earlier one that still stands.
    pub is_fresh: bool,
}

#[derive(Default)]
struct Filed<Report> {
    key: Key,
    report: Report,
}

stored!(Filed<Report: Keepable> { key, report });

pub(super) struct Inbox<Report> {
    timelines: Box<[VecDeque<Filed<Report>>]>,
    /// Reports that lie in the future since the clock went back.
    shelved: Box<[BTreeMap<Key, Report>]>,
    /// A live site reports at least once in this many slots. With 1, silence is never an answer.
    interval: u64,
    capacity: usize,
}

stored!(Inbox<Report: Keepable> { timelines, shelved } if is_sound);

impl<Report: Keepable> Inbox<Report> {
    fn is_sound(&self) -> bool {
        self.timelines.iter().all(|timeline| timeline.iter().is_sorted_by(|a, b| a.key < b.key))
    }

    pub fn save_site(&self, site: usize, out: &mut Saver<'_>) {
        self.timelines[site].save(out);
    }

    pub fn restore_site(&mut self, site: usize, from: &mut Loader<'_>) -> Restored {
        self.timelines[site].restore(from)
    }
}

impl<Report> Inbox<Report> {
    /// `capacity` is for each site. Past it, the oldest report goes.
    pub fn new(sites: usize, interval: u64, capacity: usize) -> Self {
        Self {
            timelines: (0..sites).map(|_| VecDeque::new()).collect(),
            shelved: (0..sites).map(|_| BTreeMap::new()).collect(),
            interval,
            capacity,
        }
    }

    /// Every report, shelved or not.
    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        let filed = self.timelines.iter().flatten().map(|filed| &filed.report);
        filed.chain(self.shelved.iter().flat_map(BTreeMap::values))
    }

    /// How many of a site's reports are of `key` or earlier.
    fn through(&self, site: usize, key: Key) -> usize {
        let timeline = &self.timelines[site];
        if timeline.back().is_none_or(|last| last.key <= key) {
            timeline.len()
        } else {
            timeline.partition_point(|filed| filed.key <= key)
        }
    }

    /// Files a report, and returns the records of which it completes the site's account.
    pub fn file(
        &mut self,
        site: usize,
        key: Key,
        report: Report,
    ) -> Result<RangeInclusive<u64>, Rejection> {
        let place = self.through(site, key);
        let timeline = &mut self.timelines[site];
        let previous = place.checked_sub(1).map(|previous| timeline[previous].key);
        if previous == Some(key) {
            return Err(Rejection::Duplicate);
        }
        timeline.insert(place, Filed { key, report });
        if timeline.len() > self.capacity {
            timeline.pop_front();
        }
        Ok(self.accounted(previous, key))
    }

    fn accounted(&self, previous: Option<Key>, key: Key) -> RangeInclusive<u64> {
        previous.filter(|previous| key.0 - previous.0 <= self.interval).map_or(key, Key::next).0
            ..=key.0
    }

    /// The records among `keys` that some site has accounted for.
    pub fn known(&self, keys: Range<Key>) -> BTreeSet<Key> {
        let mut known = BTreeSet::new();
        for timeline in &self.timelines {
            for place in timeline.partition_point(|filed| filed.key < keys.start)..timeline.len() {
                let previous = place.checked_sub(1).map(|previous| timeline[previous].key);
                known.extend(
                    self.accounted(previous, timeline[place].key)
                        .map(Key)
                        .filter(|key| keys.contains(key)),
                );
            }
        }
        known
    }

    /// Whether a site has reported on this record or a later one, so that nothing more will come.
    pub fn has_reached(&self, site: usize, key: Key) -> bool {
        self.timelines[site].back().is_some_and(|last| last.key >= key)
    }

    /// A site's word on a record. An earlier report stands if the site is known to have been
    /// `alive` then, or if its next one came as soon as a live site's does.
    pub fn heard(&self, site: usize, key: Key, alive: bool) -> Option<Heard<'_, Report>> {
        let (timeline, place) = (&self.timelines[site], self.through(site, key));
        let last = &timeline[place.checked_sub(1)?];
        let is_fresh = last.key == key;
        let is_recent = self.interval > 1 && key.0 - last.key.0 < MISSED_HEARTBEATS * self.interval;
        let is_confirmed =
            || timeline.get(place).is_some_and(|next| next.key.0 - last.key.0 <= self.interval);
        (is_fresh || alive && is_recent || is_confirmed())
            .then_some(Heard { report: &last.report, is_fresh })
    }

    /// Lets go of the reports that say nothing of any record after `key`.
    pub fn discard_through(&mut self, key: Key) {
        for timeline in &mut self.timelines {
            while timeline.get(1).is_some_and(|next| next.key <= key) {
                timeline.pop_front();
            }
        }
    }

    /// Shelves the reports from `next` on, which the clock is about to pass through again.
    pub fn shelve_from(&mut self, next: Key) {
        for (timeline, shelf) in self.timelines.iter_mut().zip(&mut self.shelved) {
            let future = timeline.drain(timeline.partition_point(|filed| filed.key < next)..);
            shelf.extend(future.map(|filed| (filed.key, filed.report)));
            while shelf.len() > self.capacity {
                shelf.pop_last();
            }
        }
    }

    /// Takes back the shelved reports of records that the clock has leapt over. Those of records
    /// that it has passed through again are let go.
    pub fn unshelve(&mut self, leapt: Range<Key>) {
        for site in 0..self.shelved.len() {
            while let Some(shelved) =
                self.shelved[site].first_entry().filter(|shelved| *shelved.key() < leapt.end)
            {
                let (key, report) = shelved.remove_entry();
                if key >= leapt.start {
                    let _ = self.file(site, key, report);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known(interval: u64, alive: bool) -> Vec<u64> {
        let mut inbox = Inbox::new(1, interval, 10);
        [20, 10, 13].into_iter().for_each(|key| _ = inbox.file(0, Key(key), ()).unwrap());
        (0..40).filter(|&key| inbox.heard(0, Key(key), alive).is_some()).collect()
    }

    #[test]
    fn silence_means_unchanged_only_from_a_site_that_speaks_on_change_and_was_alive() {
        assert_eq!(known(1, true), [10, 13, 20]);
        assert_eq!(known(3, false), [10, 11, 12, 13, 20]);
        assert_eq!(known(3, true), Vec::from_iter(10..29));
    }

    #[test]
    fn a_report_is_filed_once_and_accounts_for_the_silence_before_it() {
        let mut inbox = Inbox::new(1, 3, 10);
        let filed = [10, 13, 13, 20].map(|key| inbox.file(0, Key(key), ()));
        assert_eq!(filed, [Ok(10..=10), Ok(11..=13), Err(Rejection::Duplicate), Ok(20..=20)]);
    }
}
