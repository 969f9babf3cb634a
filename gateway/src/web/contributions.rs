//! Works out what sites contribute, on a thread of its own and only while somebody asks.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use fogline_learn::{Contributions, LabelledSample};

/// Past this many, the oldest is forgotten.
const ESTIMATES: usize = 32;
/// An estimate stands for this many times as long as it took, and for this long at least.
const REST_FACTOR: u32 = 20;
const LEAST_REST: Duration = Duration::from_secs(5);

/// A task, and the room that was asked about.
pub(super) type ContributionKey = (String, Option<String>);

#[derive(Default)]
struct ContributionCache {
    /// Each with the time until which it stands.
    estimates: VecDeque<(ContributionKey, Contributions, Instant)>,
    is_busy: bool,
}

#[derive(Clone, Default)]
pub(super) struct ContributionWorker(Arc<Mutex<ContributionCache>>);

impl ContributionWorker {
    fn shelf(&self) -> MutexGuard<'_, ContributionCache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The last estimate, and whether another should be started.
    pub fn last(&self, subject: &ContributionKey) -> (Option<Contributions>, bool) {
        let shelf = self.shelf();
        let last = shelf.estimates.iter().find(|(known, ..)| known == subject);
        let is_due = last.is_none_or(|(.., until)| *until <= Instant::now());
        (last.map(|(_, estimate, _)| estimate.clone()), is_due && !shelf.is_busy)
    }

    /// Does nothing while another is under way.
    pub fn start(&self, subject: ContributionKey, sample: LabelledSample) {
        if std::mem::replace(&mut self.shelf().is_busy, true) {
            return;
        }
        let appraiser = self.clone();
        tokio::task::spawn_blocking(move || {
            let start = Instant::now();
            let estimate = sample.contributions();
            let until = Instant::now() + LEAST_REST.max(start.elapsed() * REST_FACTOR);
            let mut shelf = appraiser.shelf();
            shelf.estimates.retain(|(known, ..)| *known != subject);
            shelf.estimates.truncate(ESTIMATES - 1);
            shelf.estimates.push_front((subject, estimate, until));
            shelf.is_busy = false;
        });
    }
}
