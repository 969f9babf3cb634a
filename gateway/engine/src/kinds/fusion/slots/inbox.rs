//! What each site has reported, in the order of the records.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use fogline_core::Key;

use super::packed::{Packable, PackedMap};
use crate::devices::{MISSED_HEARTBEATS, Rejection};

const NEVER: Key = Key(u64::MAX);

/// A site's report on a record.
pub struct ReceivedReport<Report> {
    pub report: Report,
    /// Whether it was sent for this very record, and is not an earlier one that still stands.
    pub is_fresh: bool,
}

pub struct Inbox<Report> {
    pub(in crate::kinds::fusion) timelines: Box<[PackedMap<Report>]>,
    /// Reports that lie in the future since the clock went back.
    pub(super) future: Box<[PackedMap<Report>]>,
    /// A live site reports at least once in this many slots. With 1, silence is never an answer.
    interval: u64,
    capacity: usize,
}

impl<Report: Packable> Inbox<Report> {
    /// `capacity` is for each site. Past it, the oldest report goes.
    pub fn new(sites: usize, interval: u64, capacity: usize) -> Self {
        let [timelines, future] =
            [(); 2].map(|()| (0..sites).map(|_| PackedMap::default()).collect());
        Self { timelines, future, interval, capacity }
    }

    /// Every report, future or not.
    pub fn reports(&self) -> impl Iterator<Item = Report> {
        let maps = self.timelines.iter().chain(&self.future);
        maps.flat_map(|reports| reports.keys().filter_map(|key| reports.get(key)))
    }

    /// Files a report, and returns the records that it covers.
    pub fn file(
        &mut self,
        site: usize,
        key: Key,
        report: &Report,
    ) -> Result<RangeInclusive<u64>, Rejection> {
        let timeline = &mut self.timelines[site];
        let previous = timeline.key_through(key);
        if previous == Some(key) {
            return Err(Rejection::Duplicate);
        }
        timeline.insert(key, report);
        if timeline.len() > self.capacity {
            timeline.remove(timeline.first_key().unwrap_or(key));
        }
        Ok(self.covered(previous, key))
    }

    fn covered(&self, previous: Option<Key>, key: Key) -> RangeInclusive<u64> {
        previous.filter(|previous| key.0 - previous.0 <= self.interval).map_or(key, Key::next).0
            ..=key.0
    }

    /// The records among `keys` that some site has covered.
    pub fn known(&self, keys: Range<Key>) -> BTreeSet<Key> {
        let mut known = BTreeSet::new();
        for timeline in &self.timelines {
            let mut previous =
                keys.start.0.checked_sub(1).and_then(|before| timeline.key_through(Key(before)));
            for reported in timeline.keys_in(keys.start..NEVER) {
                let covered = self.covered(previous.replace(reported), reported);
                known.extend(covered.map(Key).filter(|key| keys.contains(key)));
            }
        }
        known
    }

    /// Whether a site has reported on this record or a later one, so that nothing more will come.
    pub fn has_reached(&self, site: usize, key: Key) -> bool {
        self.timelines[site].last_key() >= Some(key)
    }

    /// The key of a site's report on a record. An earlier report stands if the site is known to
    /// have been `alive` then, or if its next one came as soon as a live site's does.
    pub fn effective_key(&self, site: usize, key: Key, alive: bool) -> Option<Key> {
        let timeline = &self.timelines[site];
        let last = timeline.key_through(key)?;
        let is_recent = self.interval > 1 && key.0 - last.0 < MISSED_HEARTBEATS * self.interval;
        let is_confirmed =
            || timeline.key_after(key).is_some_and(|next| next.0 - last.0 <= self.interval);
        (last == key || alive && is_recent || is_confirmed()).then_some(last)
    }

    /// The report that is [`effective_key`](Self::effective_key).
    pub fn received(&self, site: usize, key: Key, alive: bool) -> Option<ReceivedReport<Report>> {
        let last = self.effective_key(site, key, alive)?;
        Some(ReceivedReport { report: self.timelines[site].get(last)?, is_fresh: last == key })
    }

    /// Lets go of the reports that say nothing of any record after `key`.
    pub fn discard_through(&mut self, key: Key) {
        for timeline in &mut self.timelines {
            while let Some(oldest) = timeline.first_key()
                && timeline.key_after(oldest).is_some_and(|next| next <= key)
            {
                timeline.remove(oldest);
            }
        }
    }

    /// Sets aside the reports from `next` on, which the clock is about to pass through again.
    pub fn move_to_future(&mut self, next: Key) {
        for (timeline, future) in self.timelines.iter_mut().zip(&mut self.future) {
            timeline.move_range(next..NEVER, future);
            while future.len() > self.capacity
                && let Some(furthest) = future.last_key()
            {
                future.remove(furthest);
            }
        }
    }

    /// Takes back the future reports of records that the clock has skipped. Those of records
    /// that it has passed through again are let go.
    pub fn recall_future(&mut self, skipped: Range<Key>) {
        for site in 0..self.future.len() {
            while let Some(key) = self.future[site].first_key().filter(|key| *key < skipped.end) {
                if let Some(report) = self.future[site].get(key).filter(|_| key >= skipped.start) {
                    let _ = self.file(site, key, &report);
                }
                self.future[site].remove(key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known(interval: u64, alive: bool) -> Vec<u64> {
        let mut inbox = Inbox::new(1, interval, 10);
        [20, 10, 13].into_iter().for_each(|key| _ = inbox.file(0, Key(key), &0_u8).unwrap());
        (0..40).filter(|&key| inbox.received(0, Key(key), alive).is_some()).collect()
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
        let filed = [10, 13, 13, 20].map(|key| inbox.file(0, Key(key), &0_u8));
        assert_eq!(filed, [Ok(10..=10), Ok(11..=13), Err(Rejection::Duplicate), Ok(20..=20)]);
    }
}
