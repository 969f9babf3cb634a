//! A learned weight vector over what is new in the peers' votes.
//!
//! A queue that has stood for ten minutes says nothing of whether a collision has just happened,
//! so only a vote that has just appeared or grown counts. The weights start from what each peer is
//! to the site, which makes it useful before the first label.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::alarm_budget::AlarmBudget;
use super::evidence::GRADE;
use crate::kinds::peers::PeerVote;
use crate::kinds::peers::combiner::{Opinion, Signs, logistic};
use crate::kinds::peers::role::{Peer, Relation};
use crate::kinds::peers::vote_history::VoteHistory;
use crate::storage::Storage;
use crate::time::Key;
use crate::wire::List;

const LEARNING_RATE: f32 = 0.01;
/// How hard a weight is drawn back to its prior, so that years of negative labels cannot blind a site.
const PULL: f32 = 0.05;
/// The log-odds of an incident in any one slot, before labels: about 5%.
const PRIOR_BIAS: f32 = -3.0;
/// An incident needs a standing vote of this many grades.
const SERIOUS: f32 = 2.0;

/// The weights of a peer's vote toward trouble and of one away from it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Trust {
    weights: [f32; 2],
    prior: [f32; 2],
}

crate::stored!(Trust { weights });

impl Trust {
    fn of(relation: Relation) -> Self {
        let prior = match relation {
            Relation::Witness => [1.0, 0.0],
            Relation::Downstream => [1.0, 1.0],
            Relation::Beyond => [0.0, 1.0],
            Relation::Opposite => [-0.5, 0.0],
        };
        Self { weights: prior, prior }
    }

    fn weigh(&self, vote: PeerVote) -> f32 {
        self.weights[usize::from(vote < 0)] * grades(vote)
    }

    fn learn(&mut self, vote: PeerVote, error: f32) {
        let side = usize::from(vote < 0);
        self.weights[side] +=
            LEARNING_RATE * (error * grades(vote) - PULL * (self.weights[side] - self.prior[side]));
    }
}

fn grades(vote: PeerVote) -> f32 {
    f32::from(vote).abs() / f32::from(GRADE)
}

fn score(trusts: &[Trust], votes: &[PeerVote]) -> f32 {
    trusts
        .iter()
        .zip(votes)
        .filter(|(_, vote)| **vote != 0)
        .map(|(trust, &vote)| trust.weigh(vote))
        .sum()
}

pub(crate) struct Detector<S: Storage> {
    trusts: S::Slice<Trust>,
    bias: f32,
    previous: S::Slice<PeerVote>,
    news: S::Slice<PeerVote>,
    allowance: AlarmBudget,
    /// Whether there has been an alarm since the votes were last calm.
    has_alarmed: bool,
    /// The income of an incident's slots is taken back once, from here on.
    refunded_to: Key,
    /// Slots without news teach nothing and are not stored, so a short ring reaches back hours.
    pub ring: VoteHistory<S>,
}

crate::stored!(Detector<S: Storage> { trusts, bias, previous, allowance, has_alarmed, refunded_to, ring });

impl<S: Storage> Detector<S> {
    pub fn new(
        storage: &mut S,
        peers: List<'_, Peer>,
        false_alarm_rate: f32,
        slots: usize,
    ) -> Self {
        let mut trusts = storage.take::<Trust>(peers.len());
        trusts
            .iter_mut()
            .zip(peers.iter())
            .for_each(|(trust, peer)| *trust = Trust::of(peer.relation));
        Self {
            trusts,
            bias: PRIOR_BIAS,
            previous: storage.take(peers.len()),
            news: storage.take(peers.len()),
            allowance: AlarmBudget::new(false_alarm_rate),
            has_alarmed: false,
            refunded_to: Key(0),
            ring: VoteHistory::new(storage, slots, peers.len()),
        }
    }

    /// `kept` pairs the place of each peer that stays with the place that it had.
    pub fn inherit(&mut self, old: &Self, kept: impl Iterator<Item = (usize, usize)>) {
        for (place, before) in kept {
            (self.trusts[place].weights, self.previous[place]) =
                (old.trusts[before].weights, old.previous[before]);
        }
        (self.bias, self.has_alarmed) = (old.bias, old.has_alarmed);
        self.allowance.inherit(&old.allowance);
    }

    pub fn weights(&self, peer: usize) -> Option<[f32; 2]> {
        self.trusts.get(peer).map(|trust| trust.weights)
    }

    pub fn decide(&mut self, key: Key, votes: &[PeerVote]) -> Opinion {
        for ((news, previous), &vote) in
            self.news.iter_mut().zip(self.previous.iter_mut()).zip(votes)
        {
            let before = core::mem::replace(previous, vote);
            *news = if vote > before.max(0) || vote < before.min(0) { vote } else { 0 };
        }
        let score = score(&self.trusts, &self.news);
        let alarm = score > self.allowance.threshold();
        self.allowance.charge(alarm);
        if self.news.iter().any(|news| *news != 0) {
            self.ring.push(key, alarm, &self.news);
        }
        // An alarm becomes an incident if a serious vote for trouble stands behind it.
        let standing = self
            .trusts
            .iter()
            .zip(votes)
            .map(|(trust, &vote)| trust.weigh(vote.max(0)))
            .fold(0.0, f32::max);
        let is_calm = standing < SERIOUS / 2.0;
        self.has_alarmed = alarm || self.has_alarmed && !is_calm;
        Opinion {
            alarm,
            chance: logistic(score + self.bias),
            signs: Signs { is_bad: self.has_alarmed && standing >= SERIOUS, is_good: is_calm },
        }
    }

    /// One step of logistic regression for each of these slots that had news.
    pub fn learn(&mut self, keys: Range<Key>, is_incident: bool) {
        let mut alarms = 0;
        self.ring.take(keys.clone(), |alarmed, news| {
            alarms += u32::from(alarmed);
            let error = f32::from(is_incident) - logistic(score(&self.trusts, news) + self.bias);
            self.bias += LEARNING_RATE * error;
            self.trusts
                .iter_mut()
                .zip(news)
                .filter(|(_, vote)| **vote != 0)
                .for_each(|(trust, &vote)| trust.learn(vote, error));
        });
        if is_incident {
            self.allowance
                .refund(keys.end.0.saturating_sub(keys.start.max(self.refunded_to).0), alarms);
            self.refunded_to = self.refunded_to.max(keys.end);
        }
    }
}
