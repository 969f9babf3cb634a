//! What each site has reported, in the order of the records.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use fogline_core::snapshot::{Loader, Restored, Saver, Stored};
use fogline_core::{Key, stored};

use super::packed::{Packable, PackedMap};
use crate::devices::{MISSED_HEARTBEATS, Rejection};

const NEVER: Key = Key(u64::MAX);

/// A site's word on a record.
pub struct ReceivedReport<Report> {
    pub report: Report,
    /// Whether it was sent for this very record, and is not an earlier one that still stands.
    pub is_fresh: bool,
}

pub struct Inbox<Report> {
    timelines: Box<[PackedMap<Report>]>,
    /// Reports that lie in the future since the clock went back.
    shelved: Box<[PackedMap<Report>]>,
    /// A live site reports at least once in this many slots. With 1, silence is never an answer.
    interval: u64,
    capacity: usize,
}

stored!(Inbox<Report: Packable> { timelines, shelved });

impl<Report: Packable> Inbox<Report> {
    /// `capacity` is for each site. Past it, the oldest report goes.
    pub fn new(sites: usize, interval: u64, capacity: usize) -> Self {
        let [timelines, shelved] =
            [(); 2].map(|()| (0..sites).map(|_| PackedMap::default()).collect());
        Self { timelines, shelved, interval, capacity }
    }

    pub fn save_site(&self, site: usize, out: &mut Saver<'_>) {
        self.timelines[site].save(out);
    }

    pub fn restore_site(&mut self, site: usize, from: &mut Loader<'_>) -> Restored {
        self.timelines[site].restore(from)
    }

    /// Every report, shelved or not.
    pub fn reports(&self) -> impl Iterator<Item = Report> {
        let maps = self.timelines.iter().chain(&self.shelved);
        maps.flat_map(|reports| reports.keys().filter_map(|key| reports.get(key)))
    }

    /// Files a report, and returns the records of which it completes the site's account.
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
            let mut previous =
                keys.start.0.checked_sub(1).and_then(|before| timeline.key_through(Key(before)));
            for reported in timeline.keys_in(keys.start..NEVER) {
                let accounted = self.accounted(previous.replace(reported), reported);
                known.extend(accounted.map(Key).filter(|key| keys.contains(key)));
            }
        }
        known
    }

    /// Whether a site has reported on this record or a later one, so that nothing more will come.
    pub fn has_reached(&self, site: usize, key: Key) -> bool {
        self.timelines[site].last_key() >= Some(key)
    }

    /// The key of a site's word on a record. An earlier report stands if the site is known to have
    /// been `alive` then, or if its next one came as soon as a live site's does.
    pub fn standing(&self, site: usize, key: Key, alive: bool) -> Option<Key> {
        let timeline = &self.timelines[site];
        let last = timeline.key_through(key)?;
        let is_recent = self.interval > 1 && key.0 - last.0 < MISSED_HEARTBEATS * self.interval;
        let is_confirmed =
            || timeline.key_after(key).is_some_and(|next| next.0 - last.0 <= self.interval);
        (last == key || alive && is_recent || is_confirmed()).then_some(last)
    }

    /// The report that is [`standing`](Self::standing).
    pub fn heard(&self, site: usize, key: Key, alive: bool) -> Option<ReceivedReport<Report>> {
        let last = self.standing(site, key, alive)?;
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

    /// Shelves the reports from `next` on, which the clock is about to pass through again.
    pub fn shelve_from(&mut self, next: Key) {
        for (timeline, shelf) in self.timelines.iter_mut().zip(&mut self.shelved) {
            timeline.hand_over(next..NEVER, shelf);
            while shelf.len() > self.capacity
                && let Some(furthest) = shelf.last_key()
            {
                shelf.remove(furthest);
            }
        }
    }

    /// Takes back the shelved reports of records that the clock has leapt over. Those of records
    /// that it has passed through again are let go.
    pub fn unshelve(&mut self, leapt: Range<Key>) {
        for site in 0..self.shelved.len() {
            while let Some(key) = self.shelved[site].first_key().filter(|key| *key < leapt.end) {
                if let Some(report) = self.shelved[site].get(key).filter(|_| key >= leapt.start) {
                    let _ = self.file(site, key, &report);
                }
                self.shelved[site].remove(key);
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
        let filed = [10, 13, 13, 20].map(|key| inbox.file(0, Key(key), &0_u8));
        assert_eq!(filed, [Ok(10..=10), Ok(11..=13), Err(Rejection::Duplicate), Ok(20..=20)]);
    }
}
