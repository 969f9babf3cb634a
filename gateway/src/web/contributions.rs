//! Estimates what each site contributes, on another thread and only on request.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fogline_learn::{Contributions, LabelledSample};

/// Past this many, the oldest is forgotten.
const ESTIMATES: usize = 32;
/// An estimate is cached for this many times as long as it took, and at least for `MIN_TTL`.
const TTL_FACTOR: u32 = 20;
const MIN_TTL: Duration = Duration::from_secs(5);

/// A task, and the room that was asked about.
pub(super) type ContributionKey = (String, Option<String>);

#[derive(Default)]
struct ContributionCache {
    /// Each with its expiry time.
    estimates: VecDeque<(ContributionKey, Contributions, Instant)>,
    is_busy: bool,
}

#[derive(Clone, Default)]
pub(super) struct ContributionWorker(Arc<Mutex<ContributionCache>>);

impl ContributionWorker {
    fn cache(&self) -> MutexGuard<'_, ContributionCache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The last estimate, and whether another should be started.
    pub fn last(&self, subject: &ContributionKey) -> (Option<Contributions>, bool) {
        let cache = self.cache();
        let last = cache.estimates.iter().find(|(known, ..)| known == subject);
        let is_due = last.is_none_or(|(.., until)| *until <= Instant::now());
        (last.map(|(_, estimate, _)| estimate.clone()), is_due && !cache.is_busy)
    }

    /// Does nothing while another is under way.
    pub fn start(&self, subject: ContributionKey, sample: LabelledSample) {
        if std::mem::replace(&mut self.cache().is_busy, true) {
            return;
        }
        let worker = self.clone();
        tokio::task::spawn_blocking(move || {
            let start = Instant::now();
            let estimate = sample.contributions();
            let until = Instant::now() + MIN_TTL.max(start.elapsed() * TTL_FACTOR);
            let mut cache = worker.cache();
            cache.estimates.retain(|(known, ..)| *known != subject);
            cache.estimates.truncate(ESTIMATES - 1);
            cache.estimates.push_front((subject, estimate, until));
            cache.is_busy = false;
        });
    }
}
