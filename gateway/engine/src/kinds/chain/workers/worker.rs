//! One worker at one stage: whether it can be used, how fast it is, and its job.
//!
//! A worker has one job at a time, so that what is measured is what an item takes, network and all.

use fogline_core::Key;
use fogline_core::delivery::Backoff;
use fogline_core::time::SECOND_US;

use super::routing::Replica;
use crate::kinds::chain::items::Item;

/// After each failure in a row, a worker is left alone for this long, and others get the items.
const RESTS: Backoff = Backoff { first_us: SECOND_US / 10, cap_us: 30 * SECOND_US };
/// The weight of each new measurement, once there are as many.
const MEMORY: f64 = 8.0;
/// A worker that is too slow to be used gets another chance after this long.
const RETRIAL_US: u64 = 60 * SECOND_US;

pub struct Assignment {
    pub source: usize,
    pub key: Key,
    since_us: u64,
    pub overdue_us: u64,
    /// Whether the worker has been out of reach meanwhile, so that the wait says nothing of its speed.
    pub spans_outage: bool,
    /// `None` once it has been given to another worker. This one stays out until it answers.
    pub item: Option<Item>,
}

pub struct Worker {
    /// `None` for the gateway's own.
    pub member: Option<usize>,
    pub is_present: bool,
    /// Whether its stage is set up.
    pub is_fit: bool,
    pub job: Option<Assignment>,
    /// Of the stage's items, and how far it is behind that.
    pub share: f64,
    pub credit: f64,
    pub served: u64,
    declared_us: f64,
    mean_us: f64,
    deviation_us: f64,
    samples: f64,
    measured_at_us: u64,
    was_overdue: bool,
    success: f64,
    failures: u8,
    pub backoff_until_us: u64,
}

impl Worker {
    pub fn new(member: Option<usize>, service_us: u64) -> Self {
        Self {
            member,
            is_present: member.is_none(),
            is_fit: false,
            job: None,
            share: 0.0,
            credit: 0.0,
            served: 0,
            declared_us: service_us as f64,
            mean_us: service_us as f64,
            deviation_us: 0.0,
            samples: 0.0,
            measured_at_us: 0,
            was_overdue: false,
            success: 1.0,
            failures: 0,
            backoff_until_us: 0,
        }
    }

    /// Whether it can be counted on, now or once its job is done.
    pub fn is_usable(&self) -> bool {
        self.is_present && self.is_fit && self.job.as_ref().is_none_or(|job| job.item.is_some())
    }

    pub fn is_free(&self, now_us: u64) -> bool {
        self.is_usable() && self.job.is_none() && self.backoff_until_us <= now_us
    }

    pub fn replica(&self) -> Replica {
        Replica { service_s: self.mean_us.max(1.0) / SECOND_US as f64, success: self.success }
    }

    /// What a job seldom exceeds.
    pub fn longest_us(&self) -> u64 {
        (self.mean_us + 4.0 * self.deviation_us) as u64
    }

    /// How long to wait for a job. The first answer still counts after that, so giving up early
    /// costs little, and leaves time for another try.
    pub fn timeout_us(&self, deadline_us: u64) -> u64 {
        let usual_us =
            (3 * self.longest_us()).min(deadline_us / 2).max((1.5 * self.mean_us) as u64);
        usual_us.max((deadline_us / 4).min(SECOND_US))
    }

    pub fn assign(&mut self, now_us: u64, timeout_us: u64, item: Item) {
        self.job = Some(Assignment {
            source: item.source,
            key: item.key,
            since_us: now_us,
            overdue_us: now_us + timeout_us,
            spans_outage: false,
            item: Some(item),
        });
    }

    /// Ends its job, if an answer is about that.
    pub fn finish(&mut self, source: usize, key: Key) -> Option<Assignment> {
        self.job.take_if(|job| (job.source, job.key) == (source, key))
    }

    pub fn note_success(&mut self, now_us: u64, job: &Assignment) {
        self.success += (1.0 - self.success) / MEMORY;
        (self.failures, self.served) = (0, self.served + 1);
        if !job.spans_outage {
            self.measure(now_us, job);
        }
    }

    fn measure(&mut self, now_us: u64, job: &Assignment) {
        // One long wait is more likely an unnoticed outage than the worker's speed. Two in a row
        // are believed.
        let was_overdue = std::mem::replace(&mut self.was_overdue, now_us > job.overdue_us);
        let end_us = if was_overdue { now_us } else { now_us.min(job.overdue_us) };
        let took_us = end_us.saturating_sub(job.since_us) as f64;
        // The declared time counts as one measurement.
        self.samples = (self.samples + 1.0).min(MEMORY - 1.0);
        let weight = 1.0 / (self.samples + 1.0);
        self.deviation_us += weight * ((took_us - self.mean_us).abs() - self.deviation_us);
        self.mean_us += weight * (took_us - self.mean_us);
        self.measured_at_us = now_us;
    }

    pub fn note_failure(&mut self, now_us: u64) {
        self.success = (self.success * (1.0 - 1.0 / MEMORY)).max(0.01);
        self.backoff_until_us = now_us + RESTS.delay_us(self.failures);
        self.failures = self.failures.saturating_add(1);
    }

    /// Its failures were an item's doing, so its backoff starts again from the shortest.
    pub fn reset_backoff(&mut self, now_us: u64) {
        self.failures = 0;
        self.backoff_until_us = self.backoff_until_us.min(now_us + RESTS.first_us);
    }

    /// Forgets a slowness that keeps it from being measured again.
    pub fn reconsider(&mut self, now_us: u64) {
        if self.share == 0.0 && now_us.saturating_sub(self.measured_at_us) >= RETRIAL_US {
            (self.mean_us, self.deviation_us) = (self.declared_us.min(self.mean_us), 0.0);
            (self.samples, self.measured_at_us) = (0.0, now_us);
        }
    }
}
