//! Counts and logs what the broker refuses or drops.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use fogline_host::logging::Throttle;
use tracing::warn;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dropped {
    Connection,
    Login,
    Packet,
    Forbidden,
    Subscription,
    NotRetained,
    Backlog,
    Session,
}

impl Dropped {
    /// For `/metrics`, in the order of the variants.
    const LABELS: [&str; 8] = [
        "connection",
        "login",
        "packet",
        "forbidden",
        "subscription",
        "not-retained",
        "backlog",
        "session",
    ];
}

/// Each cause has its own throttle, so that a flood of one hides no other.
#[derive(Clone, Default)]
pub(crate) struct BrokerCounters(Arc<Mutex<[(u64, Throttle); Dropped::LABELS.len()]>>);

impl BrokerCounters {
    /// Each cause, with its count since the broker started.
    pub fn dropped(&self) -> Vec<(&'static str, u64)> {
        let counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Dropped::LABELS.into_iter().zip(counts.iter().map(|(count, _)| *count)).collect()
    }

    /// `event` completes the sentence "the embedded broker …".
    pub(super) fn record(&self, cause: Dropped, count: usize, event: fmt::Arguments<'_>) {
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (total, throttle) = &mut counts[cause as usize];
        *total += count as u64;
        let logged = throttle.admit().map(|_| *total);
        drop(counts);
        if let Some(so_far) = logged {
            warn!(so_far, "the embedded broker {event}");
        }
    }
}
