//! What each site has reported, in the order of the records.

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
    pub(super) timelines: Box<[PackedMap<Report>]>,
    /// By site: the slot in which its device last started.
    pub(super) boots: Box<[Key]>,
    /// A live site reports at least once in this many slots. With 1, silence is never an answer.
    interval: u64,
}

impl<Report: Packable> Inbox<Report> {
    pub fn new(sites: usize, interval: u64) -> Self {
        let timelines = (0..sites).map(|_| PackedMap::default()).collect();
        Self { timelines, boots: vec![Key::default(); sites].into(), interval }
    }

    /// A site's reports that may say something of a record or of later ones.
    pub fn reports_from(&self, site: usize, key: Key) -> impl Iterator<Item = (Key, Report)> {
        let timeline = &self.timelines[site];
        let keys = timeline.keys_in(timeline.key_through(key).unwrap_or(key)..NEVER);
        keys.filter_map(|key| Some((key, timeline.get(key)?)))
    }

    /// Files a report, and returns the records that it covers. Past `capacity`, the site's oldest goes.
    pub fn file(
        &mut self,
        site: usize,
        key: Key,
        report: &Report,
        capacity: usize,
    ) -> Result<RangeInclusive<u64>, Rejection> {
        let timeline = &mut self.timelines[site];
        let previous = timeline.key_through(key);
        if previous == Some(key) {
            return Err(Rejection::Duplicate);
        }
        timeline.insert(key, report);
        if timeline.len() > capacity {
            timeline.remove(timeline.first_key().unwrap_or(key));
        }
        Ok(self.covered(site, previous, key))
    }

    /// Whether a site was running and unchanged between two successive reports.
    fn was_unchanged(&self, site: usize, previous: Key, next: Key) -> bool {
        let boot = self.boots[site];
        next.0 - previous.0 <= self.interval && !(previous < boot && boot <= next)
    }

    fn covered(&self, site: usize, previous: Option<Key>, key: Key) -> RangeInclusive<u64> {
        let previous = previous.filter(|previous| self.was_unchanged(site, *previous, key));
        previous.map_or(key, Key::next).0..=key.0
    }

    /// The records among `keys` that some site has covered. They may overlap.
    pub fn known(&self, keys: Range<Key>) -> impl Iterator<Item = Range<u64>> {
        self.timelines.iter().enumerate().flat_map(move |(site, timeline)| {
            let mut previous = timeline.key_through(Key(keys.start.0.saturating_sub(1)));
            timeline.keys_in(keys.start..NEVER).map(move |reported| {
                let (first, last) =
                    self.covered(site, previous.replace(reported), reported).into_inner();
                first.max(keys.start.0)..keys.end.0.min(last + 1)
            })
        })
    }

    /// A site's last report that is no later than a record.
    pub fn last_through(&self, site: usize, key: Key) -> Option<Key> {
        self.timelines[site].key_through(key)
    }

    /// Whether a site has reported on this record or a later one, so that nothing more will come.
    pub fn has_reached(&self, site: usize, key: Key) -> bool {
        self.timelines[site].last_key() >= Some(key)
    }

    /// The key of a site's report on a record. An earlier report stands if the site is known to
    /// have been `alive` then, or if its next one came as soon as a live site's does.
    fn effective_key(&self, site: usize, key: Key, alive: bool) -> Option<Key> {
        let timeline = &self.timelines[site];
        let last = timeline.key_through(key)?;
        let is_recent = self.interval > 1 && key.0 - last.0 < MISSED_HEARTBEATS * self.interval;
        let is_confirmed =
            || timeline.key_after(key).is_some_and(|next| self.was_unchanged(site, last, next));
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

    /// Forgets some sites' reports from a slot on.
    pub fn remove_from(&mut self, sites: impl Iterator<Item = usize>, first: Key) {
        sites.for_each(|site| self.timelines[site].remove_range(first..NEVER));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known(interval: u64, alive: bool) -> Vec<u64> {
        let mut inbox = Inbox::new(1, interval);
        [20, 10, 13].into_iter().for_each(|key| _ = inbox.file(0, Key(key), &0_u8, 10).unwrap());
        (0..40).filter(|&key| inbox.received(0, Key(key), alive).is_some()).collect()
    }

    #[test]
    fn silence_means_unchanged_only_from_a_site_that_speaks_on_change_and_was_alive() {
        assert_eq!(known(1, true), [10, 13, 20]);
        assert_eq!(known(3, false), [10, 11, 12, 13, 20]);
        assert_eq!(known(3, true), Vec::from_iter(10..29));
    }

    #[test]
    fn no_report_accounts_for_the_time_before_its_device_started() {
        let mut inbox = Inbox::new(1, 10);
        inbox.boots[0] = Key(15);
        let filed = [10, 12, 16, 18].map(|key| inbox.file(0, Key(key), &0_u8, 10).unwrap());
        assert_eq!(filed, [10..=10, 11..=12, 16..=16, 17..=18]);
        let known = (0..20).filter(|&key| inbox.received(0, Key(key), false).is_some());
        assert_eq!(Vec::from_iter(known), [10, 11, 12, 16, 17, 18]);
    }

    #[test]
    fn a_report_is_filed_once_and_accounts_for_the_silence_before_it() {
        let mut inbox = Inbox::new(1, 3);
        let filed = [10, 13, 13, 20].map(|key| inbox.file(0, Key(key), &0_u8, 10));
        assert_eq!(filed, [Ok(10..=10), Ok(11..=13), Err(Rejection::Duplicate), Ok(20..=20)]);
    }
}
