//! How a site that follows the task's method turns its reading into a vote.

use super::PeerVote;
use super::graded::{ChangeDetector, GRADE};
use super::profile::{Profile, ProfileSlot};
use super::role::{AlarmDirection, PeersMethod};
use crate::built_in::MODELS;
use crate::learn::Reading;
use crate::storage::Storage;
use crate::time::Key;

/// A model's chance of an incident from which its vote is a serious one, and a strong one.
const LIKELY: f32 = 0.5;
const SURE: f32 = 0.9;

pub(super) struct Voter<S: Storage> {
    trouble: AlarmDirection,
    /// Under the published method, the share of the usual value from which a reading is trouble.
    share: Option<f32>,
    profile: Profile<S>,
    change_detector: ChangeDetector,
    /// This slot's reading, if that is a model's chance of an incident.
    given: Option<Reading>,
}

crate::stored!(Voter<S: Storage> { profile, change_detector });

impl<S: Storage> Voter<S> {
    pub fn new(
        storage: &mut S,
        method: PeersMethod,
        trouble: AlarmDirection,
        has_model: bool,
        period_us: u64,
    ) -> Self {
        let share = match method {
            PeersMethod::Graded { .. } => None,
            PeersMethod::Published(costs) | PeersMethod::Shared { costs, .. } => {
                Some(if (costs.beta > 1.0) == (trouble == AlarmDirection::Rise) {
                    costs.beta
                } else {
                    1.0 / costs.beta
                })
            }
        };
        Self {
            trouble,
            share,
            profile: Profile::new(storage, period_us),
            change_detector: ChangeDetector::default(),
            given: has_model.then_some(Reading::MISSING),
        }
    }

    pub fn inherit(&mut self, old: &mut Self) {
        self.profile.inherit(&old.profile);
        self.change_detector = core::mem::take(&mut old.change_detector);
    }

    pub fn is_warm(&self) -> bool {
        self.given.is_some() || self.share.is_some() || self.change_detector.is_warm()
    }

    pub fn given_chance(&self) -> Option<f32> {
        self.given.filter(|_| MODELS)?.get()
    }

    pub fn vote(&mut self, key: Key, profile_slot: ProfileSlot, reading: Reading) -> PeerVote {
        if MODELS && let Some(given) = &mut self.given {
            *given = reading;
            return reading.get().map_or(0, |chance| match (self.share, chance > LIKELY) {
                (Some(_), true) => 1,
                (Some(_), false) => -1,
                (None, true) => GRADE * (2 + PeerVote::from(chance > SURE)),
                (None, false) => 0,
            });
        }
        let reading = reading.quantity().map(|value| self.trouble.orient(value));
        let usual = reading.and_then(|reading| self.profile.get_and_update(profile_slot, reading));
        match self.share {
            None => self.change_detector.vote(key, reading, usual),
            Some(share) => reading
                .zip(usual)
                .map_or(0, |(reading, usual)| if reading >= share * usual { 1 } else { -1 }),
        }
    }
}
