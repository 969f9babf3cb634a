//! What a label does to a fusion task's records.
//!
//! A label waits, as `pending`, for a record that is not decided yet, and for one whose readings
//! are still in the devices' spools after an outage.

use std::collections::BTreeSet;
use std::ops::Range;

use fogline_core::Key;
use fogline_core::internal::Class;
use fogline_core::internal::fusion::Down;

use super::engine::Fusion;
use super::learner::{Downlink, Learner};
use crate::engine::{Context, Notice, Outcome, Outcomes};

/// Answers are called `warming-up` until this many labels, of at least two classes, are learned.
const WARM_UP_LABELS: u64 = 20;

impl<L: Learner> Fusion<L> {
    pub(super) fn is_warm(&self) -> bool {
        let classes_seen = self.labels_by_class.iter().filter(|labels| **labels > 0).count();
        classes_seen >= 2 && self.labels_by_class.iter().sum::<u64>() >= WARM_UP_LABELS
    }

    pub(super) fn label(
        &mut self,
        keys: Range<Key>,
        class: Class,
        context: &mut Context<'_>,
    ) -> Outcomes {
        let mut known: BTreeSet<Key> = self
            .history
            .keys_in(keys.clone())
            .chain(self.waiting_labels.range(keys.clone()).map(|(key, _)| *key))
            .collect();
        let coming = self.coming(context);
        known.extend((coming.start.max(keys.start).0..coming.end.min(keys.end).0).map(Key));
        let mut outcomes = Outcomes::default();
        known.into_iter().for_each(|key| outcomes.add(self.label_one(key, class, context)));
        if outcomes.is_empty() {
            outcomes.add(self.history.absence(keys.start));
        }
        self.expire_waiting_labels(context);
        outcomes
    }

    /// The slots up to now whose records may yet turn up.
    fn coming(&self, context: &Context<'_>) -> Range<Key> {
        let end = self.schedule.slot_at(context.now.unix_us).next();
        let first =
            self.history.first().filter(|_| L::USES_HINDSIGHT).or(self.next_key).unwrap_or(end);
        first.max(Key(end.0.saturating_sub(self.most_waiting_labels() as u64)))..end
    }

    fn most_waiting_labels(&self) -> usize {
        self.history.capacity() + (self.schedule.wait_us / self.schedule.period_us) as usize + 1
    }

    fn label_one(&mut self, key: Key, class: Class, context: &mut Context<'_>) -> Outcome {
        if let Some(first) = self.history.label_of(key).or(self.waiting_labels.get(&key).copied()) {
            Outcome::of_repeat(first, class)
        } else if self.is_learnable(key) {
            self.learn(key, class, context);
            Outcome::Learned
        } else {
            self.waiting_labels.insert(key, class);
            Outcome::Pending
        }
    }

    /// Whether a record is there, and is as complete as it is soon going to be.
    fn is_learnable(&self, key: Key) -> bool {
        let Some(record) = self.history.get(key) else { return false };
        let is_heard = |site| self.inbox.heard(site, key, record.was_present(site)).is_some();
        let is_final = |site| is_heard(site) || self.inbox.has_reached(site, key);
        let sites = || 0..self.seating.seats.len();
        !L::USES_HINDSIGHT
            || sites().any(is_heard) && (self.next_key > self.spools_due || sites().all(is_final))
    }

    /// Learns the waiting labels that can be learned, once the record `decided` is.
    pub(super) fn learn_waiting(&mut self, decided: Key, context: &mut Context<'_>) {
        let looks_back = std::mem::take(&mut self.has_news) || self.spools_due == Some(decided);
        let waiting =
            self.waiting_labels.range(if looks_back { Key(0) } else { decided }..=decided);
        let ripe: Vec<_> = waiting
            .map(|(key, class)| (*key, *class))
            .filter(|(key, _)| self.is_learnable(*key))
            .collect();
        for (key, class) in ripe {
            self.waiting_labels.remove(&key);
            self.learn(key, class, context);
        }
        self.expire_waiting_labels(context);
        if self.method.label_batch().is_some_and(|slots| decided.0.is_multiple_of(slots)) {
            self.send_labels(context);
        }
    }

    fn expire_waiting_labels(&mut self, context: &mut Context<'_>) {
        let (before, most) = (self.waiting_labels.len(), self.most_waiting_labels());
        while self.waiting_labels.len() > most
            || self
                .waiting_labels
                .first_key_value()
                .is_some_and(|(key, _)| Some(*key) <= self.history.expired_through())
        {
            self.waiting_labels.pop_first();
        }
        if self.waiting_labels.len() < before {
            context.notice(Notice::LabelsExpired { count: before - self.waiting_labels.len() });
        }
    }

    fn learn(&mut self, key: Key, class: Class, context: &mut Context<'_>) {
        let Some(record) = self.history.label(key, class) else { return };
        if let Some(slots) = self.method.label_batch() {
            self.unsent_labels.insert(key, class);
            if slots == 1 || !self.is_warm() {
                self.send_labels(context);
            }
        }
        self.labels_learned += 1;
        self.labels_by_class[class.index()] += 1;
        let sites = (0..self.seating.seats.len()).filter(|_| L::USES_HINDSIGHT);
        let reports: Vec<_> =
            sites.map(|site| self.inbox.heard(site, key, record.was_present(site))).collect();
        self.learner.learn(
            record.memo,
            &reports,
            class,
            &mut Downlink { key, seats: &self.seating.seats, context },
        );
    }

    fn send_labels(&mut self, context: &mut Context<'_>) {
        for (key, class) in std::mem::take(&mut self.unsent_labels) {
            self.seating
                .members()
                .into_iter()
                .for_each(|member| context.send(member, key, &Down::Label { class }));
        }
    }
}
