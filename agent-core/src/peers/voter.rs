//! How a site that follows the task's method turns its reading into a vote.

use super::graded::Evidence;
use super::profile::{Moment, Profile};
use super::{Method, Trouble, Vote};
use crate::learn::Reading;
use crate::storage::Storage;
use crate::time::Key;

pub(super) struct Voter<S: Storage> {
    trouble: Trouble,
    /// Under the published method, the share of the usual value from which a reading is trouble.
    share: Option<f32>,
    profile: Profile<S>,
    evidence: Evidence,
}

crate::stored!(Voter<S: Storage> { profile, evidence });

impl<S: Storage> Voter<S> {
    pub fn new(
        storage: &mut S,
        method: Method,
        trouble: Trouble,
        period_us: u64,
    ) -> Result<Self, S::Full> {
        let share = match method {
            Method::Graded { .. } => None,
            Method::Published(costs) | Method::Shared { costs, .. } => {
                Some(if (costs.beta > 1.0) == (trouble == Trouble::Rise) {
                    costs.beta
                } else {
                    1.0 / costs.beta
                })
            }
        };
        Ok(Self {
            trouble,
            share,
            profile: Profile::new(storage, period_us)?,
            evidence: Evidence::default(),
        })
    }

    pub fn inherit(&mut self, old: &mut Self) {
        self.profile.inherit(&old.profile);
        self.evidence = core::mem::take(&mut old.evidence);
    }

    pub fn is_warm(&self) -> bool {
        self.share.is_some() || self.evidence.is_warm()
    }

    pub fn vote(&mut self, key: Key, moment: Moment, reading: Reading) -> Vote {
        let reading = reading.get().map(|value| self.trouble.orient(value));
        let usual = reading.and_then(|reading| self.profile.recall_and_learn(moment, reading));
        match self.share {
            None => self.evidence.vote(key, reading, usual),
            Some(share) => reading
                .zip(usual)
                .map_or(0, |(reading, usual)| if reading >= share * usual { 1 } else { -1 }),
        }
    }
}
