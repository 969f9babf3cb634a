//! One site, of whichever policy.

use super::forwarding::ForwardingSite;
use super::{Down, Policy, SiteRole};
use crate::device::Slot;
use crate::learn::{Class, Reading};
use crate::snapshot::{Loader, Restored, Saver, Stored};
use crate::storage::Storage;

pub(super) enum Site<S: Storage> {
    Forwarding(ForwardingSite<S>),
}

impl<S: Storage> Site<S> {
    pub fn new(storage: &mut S, role: &SiteRole<'_>, classes: usize) -> Result<Self, S::Full> {
        let features = role.features.len();
        match role.policy {
            Policy::Forward => {
                ForwardingSite::new(storage, features, classes).map(Self::Forwarding)
            }
        }
    }

    /// An upper bound, over both directions.
    pub fn longest_message_bytes(role: &SiteRole<'_>) -> usize {
        match role.policy {
            Policy::Forward => ForwardingSite::<S>::longest_message_bytes(role.features.len()),
        }
    }

    pub fn sense(&mut self, seat: u8, readings: &[Reading], slot: &mut Slot<'_, S>) {
        match self {
            Self::Forwarding(site) => site.sense(seat, readings, slot),
        }
    }

    pub fn learn(&mut self, readings: &[Reading], class: Class) {
        match self {
            Self::Forwarding(site) => site.learn(readings, class),
        }
    }

    /// Returns whether the message made sense.
    pub fn handle_feedback(&mut self, message: &Down<'_>) -> bool {
        match self {
            Self::Forwarding(site) => site.handle_feedback(message),
        }
    }
}

impl<S: Storage> Stored for Site<S> {
    fn save(&self, out: &mut Saver<'_>) {
        match self {
            Self::Forwarding(site) => site.save(out),
        }
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        match self {
            Self::Forwarding(site) => site.restore(from),
        }
    }
}
