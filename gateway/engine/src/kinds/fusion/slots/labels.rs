//! What a label does to a fusion task's records.
//!
//! A label waits, as `pending`, for a record that is not decided yet, however far ahead, and for
//! one whose readings are still in the devices' spools after an outage.

use std::ops::Range;

use fogline_core::Key;
use fogline_core::kinds::fusion::Down;
use fogline_core::learn::Class;
use smallvec::SmallVec;

use super::records::KeptRecord;
use super::room::{FEW_SITES, SlotRoom};
use crate::kinds::fusion::methods::{Downlink, Learner};
use crate::labels::{Claim, MAX_BOOKINGS, Mark, Outcomes, count};
use crate::task::{Context, Notice};

/// Answers are called `warming-up` until this many labels, of at least two classes, are learned.
const WARM_UP_LABELS: u64 = 20;

pub(crate) fn is_warm(labels_by_class: &[u64]) -> bool {
    let classes_seen = labels_by_class.iter().filter(|labels| **labels > 0).count();
    classes_seen >= 2 && labels_by_class.iter().sum::<u64>() >= WARM_UP_LABELS
}

impl<L: Learner> SlotRoom<L> {
    pub(super) fn is_warm(&self) -> bool {
        is_warm(&self.labels_by_class)
    }

    pub(super) fn label(
        &mut self,
        keys: Range<Key>,
        claim: Claim,
        context: &mut Context<'_>,
    ) -> Outcomes {
        let coming = self.coming(context);
        let end = if claim.looks_ahead { keys.end } else { keys.end.min(coming.end) };
        // The keys from here to `end` that have no record may yet get one.
        let mut next = keys.start.max(coming.start);
        let mut outcomes = Outcomes::default();
        for key in Vec::from_iter(self.history.keys_in(keys.clone())) {
            outcomes += self.reserve(next..key.min(end), claim);
            outcomes += self.label_record(key, claim, context);
            next = next.max(key.next());
        }
        outcomes += self.reserve(next..end, claim);
        if outcomes.is_empty() {
            // A label that waits is still known, wherever the clock has gone.
            for (waiting, _) in Vec::from_iter(self.waiting_labels.within(keys.clone())) {
                outcomes += self.reserve(waiting, claim);
            }
        }
        if outcomes.is_empty() {
            outcomes.add(self.history.absence(keys.start));
        }
        outcomes
    }

    /// The slots up to now whose records may yet turn up.
    fn coming(&self, context: &Context<'_>) -> Range<Key> {
        let end = self.schedule.slot_at(context.now.unix_us).next();
        let first =
            self.history.first().filter(|_| L::USES_HINDSIGHT).or(self.next_key).unwrap_or(end);
        first.clamp(Key(end.0.saturating_sub(self.most_overdue() as u64)), end)..end
    }

    /// The most slots up to now whose labels can be waiting.
    fn most_overdue(&self) -> usize {
        self.history.capacity() + (self.schedule.wait_us / self.schedule.period_us) as usize + 1
    }

    fn reserve(&mut self, keys: Range<Key>, claim: Claim) -> Outcomes {
        let most = self.most_overdue() + MAX_BOOKINGS;
        self.waiting_labels.reserve(keys, claim, most)
    }

    fn label_record(&mut self, key: Key, claim: Claim, context: &mut Context<'_>) -> Outcomes {
        let Some(mut record) = self.history.find(key) else { return Outcomes::default() };
        let must_wait =
            || !self.waiting_labels.get(key).is_blank() || !self.is_learnable(key, &record);
        if record.mark.is_blank() && must_wait() {
            return self.reserve(key..key.next(), claim);
        }
        // Only a learner that goes by the reports can use a record again.
        let is_reusable = L::USES_HINDSIGHT && !self.history.is_future(key);
        let (is_first, before) = (!record.mark.has_taught(), record.mark.class());
        let (outcome, new_class) =
            record.mark.settle(claim, if is_reusable { Mark::MOST_TRAININGS } else { 1 });
        if let Some(class) = new_class {
            self.learn(key, &mut record, class, is_first, context);
        }
        self.history.replace(key, &record);
        self.note_label(key, &record, before, context);
        outcome.into()
    }

    /// Whether a record is as complete as it is soon going to be.
    fn is_learnable(&self, key: Key, record: &KeptRecord<L::Memo>) -> bool {
        if self.history.is_future(key) {
            return false;
        }
        let is_received =
            |site| self.inbox.effective_key(site, key, record.was_present(site)).is_some();
        let is_final = |site| is_received(site) || self.inbox.has_reached(site, key);
        let sites = || 0..self.layout.addresses.len();
        !L::USES_HINDSIGHT
            || sites().any(is_received)
                && (self.next_key > self.spools_due || sites().all(is_final))
    }

    /// Learns the waiting labels that can be learned, once the record `decided` is.
    pub(super) fn learn_waiting(&mut self, decided: Key, context: &mut Context<'_>) {
        let looks_back = std::mem::take(&mut self.has_backfill) || self.spools_due == Some(decided);
        let first = if looks_back { Key(0) } else { decided };
        let waiting: Vec<_> = (self.waiting_labels.within(first..decided.next()))
            .flat_map(|(keys, mark)| self.history.keys_in(keys).map(move |key| (key, mark)))
            .collect();
        for (key, mut mark) in waiting {
            let Some(mut record) = self.history.get(key).filter(|it| self.is_learnable(key, it))
            else {
                continue;
            };
            self.waiting_labels.set(key..key.next(), Mark::default());
            if let Some(class) = mark.take_untrained(1).filter(|_| record.mark.is_blank()) {
                record.mark = mark;
                self.learn(key, &mut record, class, true, context);
                self.history.replace(key, &record);
                self.note_label(key, &record, None, context);
            }
        }
        self.expire_waiting_labels(decided, context);
        if self.method.label_batch().is_some_and(|slots| decided.0.is_multiple_of(slots)) {
            self.send_labels(context);
        }
    }

    fn expire_waiting_labels(&mut self, decided: Key, context: &mut Context<'_>) {
        let kept = self.history.expired_through().map_or(Key(0), Key::next);
        let mut expired = self.waiting_labels.take_before(kept);
        let most = self.most_overdue() + MAX_BOOKINGS;
        expired.extend(self.waiting_labels.make_room(most, decided));
        let given = expired.iter().filter(|(_, mark)| !mark.is_assumed());
        let count = given.map(|(keys, _)| count(keys)).fold(0, u64::saturating_add);
        if count > 0 {
            context.notice(Notice::LabelsExpired { count });
        }
    }

    /// A device gives up a record with its first label, so only that is passed on.
    fn learn(
        &mut self,
        key: Key,
        record: &mut KeptRecord<L::Memo>,
        class: Class,
        is_first: bool,
        context: &mut Context<'_>,
    ) {
        if let Some(slots) = self.method.label_batch().filter(|_| is_first) {
            self.unsent_labels.insert(key, class);
            if slots == 1 || !self.is_warm() {
                self.send_labels(context);
            }
        }
        self.labels_learned += 1;
        self.labels_by_class[class.index()] += 1;
        if self.history.is_future(key) {
            return;
        }
        // What was kept of the decision serves only its first training.
        let after_training = L::after_training(&record.memo);
        let memo = std::mem::replace(&mut record.memo, after_training);
        let sites = (0..self.layout.addresses.len()).filter(|_| L::USES_HINDSIGHT);
        let reports: SmallVec<[_; FEW_SITES]> =
            sites.map(|site| self.inbox.received(site, key, record.was_present(site))).collect();
        self.learner.learn(
            memo,
            &reports,
            class,
            &mut Downlink { key, addresses: &self.layout.addresses, context },
        );
    }

    fn send_labels(&mut self, context: &mut Context<'_>) {
        for (key, class) in std::mem::take(&mut self.unsent_labels) {
            self.layout
                .members()
                .into_iter()
                .for_each(|member| context.send(member, key, &Down::Label { class }));
        }
    }
}
