//! The one place that dispatches by the kind of task.

use super::fusion::FusionSites;
use super::peers::PeersSites;
use super::role::{KindRole, Role};
use crate::built_in::{FUSION, PEERS};
use crate::learn::Reading;
use crate::site::{KeyCorrection, Recipient, SitesKept, Slot};
use crate::snapshot::{Loader, Restored, Saver, Stored};
use crate::storage::Storage;
use crate::wire::{Capacity, Unreadable};

/// The machines that carry out a [`KindRole`].
pub(crate) enum Sites<S: Storage> {
    Fusion(FusionSites<S>),
    Peers(PeersSites<S>),
    /// The driver has them.
    Chain,
}

impl<S: Storage> Sites<S> {
    pub fn new(storage: &mut S, role: &Role<'_>, capacity: Capacity) -> Self {
        match &role.duty {
            KindRole::Fusion(duty) if FUSION => {
                Self::Fusion(FusionSites::new(storage, duty, capacity))
            }
            KindRole::Peers(duty) if PEERS => {
                Self::Peers(PeersSites::new(storage, duty, &role.schedule, capacity))
            }
            _ => Self::Chain,
        }
    }

    /// `None` if the kind of task has changed.
    pub fn inherit(
        &mut self,
        role: &Role<'_>,
        old: &mut Self,
        old_role: &Role<'_>,
    ) -> Option<SitesKept> {
        let same_slots = role.schedule.period_us == old_role.schedule.period_us;
        match (self, &role.duty, old, &old_role.duty) {
            (
                Self::Fusion(sites),
                KindRole::Fusion(duty),
                Self::Fusion(old),
                KindRole::Fusion(old_duty),
            ) => Some(sites.inherit(duty, old, old_duty, same_slots)),
            (
                Self::Peers(sites),
                KindRole::Peers(duty),
                Self::Peers(old),
                KindRole::Peers(old_duty),
            ) => Some(sites.inherit(duty, old, old_duty, same_slots)),
            _ => None,
        }
    }

    pub fn correct(&mut self, correction: KeyCorrection) {
        match self {
            Self::Fusion(sites) if FUSION => sites.correct(correction),
            Self::Peers(sites) if PEERS => sites.correct(correction),
            _ => {}
        }
    }

    pub fn handle_joined(&mut self, slot: &mut Slot<'_, S>) {
        match self {
            Self::Fusion(sites) if FUSION => sites.handle_joined(slot),
            Self::Peers(sites) if PEERS => sites.handle_joined(),
            _ => {}
        }
    }

    pub fn sense(&mut self, readings: &[Reading], slot: &mut Slot<'_, S>) {
        match self {
            Self::Fusion(sites) if FUSION => sites.sense(readings, slot),
            Self::Peers(sites) if PEERS => sites.sense(readings, slot),
            _ => {}
        }
    }

    pub fn handle_message(
        &mut self,
        message: &[u8],
        slot: &mut Slot<'_, S>,
        driver: Recipient<'_>,
    ) -> Result<(), Unreadable> {
        match self {
            Self::Fusion(sites) if FUSION => sites.handle_message(message, slot),
            Self::Peers(sites) if PEERS => sites.handle_message(message, slot),
            _ => driver(slot.key, message),
        }
    }

    /// The sites, if they hear other devices and decide for themselves.
    pub fn as_peers(&self) -> Option<&PeersSites<S>> {
        match self {
            Self::Peers(sites) if PEERS => Some(sites),
            _ => None,
        }
    }

    pub fn as_peers_mut(&mut self) -> Option<&mut PeersSites<S>> {
        match self {
            Self::Peers(sites) if PEERS => Some(sites),
            _ => None,
        }
    }
}

impl<S: Storage> Stored for Sites<S> {
    fn save(&self, out: &mut Saver<'_>) {
        match self {
            Self::Fusion(sites) if FUSION => sites.save(out),
            Self::Peers(sites) if PEERS => sites.save(out),
            _ => {}
        }
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        match self {
            Self::Fusion(sites) if FUSION => sites.restore(from),
            Self::Peers(sites) if PEERS => sites.restore(from),
            _ => Ok(()),
        }
    }
}
