//! Tells the inputs' threads to end.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

#[derive(Clone, Default)]
pub(super) struct Stop(Arc<StopState>);

#[derive(Default)]
struct StopState {
    is_requested: Mutex<bool>,
    sleepers: Condvar,
    tasks: Notify,
}

impl Stop {
    pub fn request(&self) {
        *self.0.is_requested.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.0.sleepers.notify_all();
        self.0.tasks.notify_waiters();
    }

    pub fn is_requested(&self) -> bool {
        *self.0.is_requested.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sleeps, unless a stop is requested first.
    pub fn sleep_us(&self, delay_us: u64) {
        let guard = self.0.is_requested.lock().unwrap_or_else(PoisonError::into_inner);
        let delay = Duration::from_micros(delay_us);
        drop(self.0.sleepers.wait_timeout_while(guard, delay, |is_requested| !*is_requested));
    }

    pub async fn requested(&self) {
        // Created before the check, so that a request between the two is not missed.
        let notified = self.0.tasks.notified();
        if !self.is_requested() {
            notified.await;
        }
    }
}
