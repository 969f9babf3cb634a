//! One site: its vote at the start of a slot, and its decision a little later.

use core::ops::Range;

use super::PeerVote;
use super::combiner::{Combiner, Opinion, Signs};
use super::graded::GRADE;
use super::limit_detector::LimitDetector;
use super::perceptron::PerceptronScores;
use super::profile::ProfileSlot;
use super::role::{PeersMethod, PeersRole, PeersSiteRole};
use super::vote_table::VoteTable;
use super::voter::Voter;
use crate::alarm::{Alarm, Hysteresis, Transition};
use crate::learn::Reading;
use crate::site::{Slot, Status};
use crate::snapshot::{Loader, Restored, Saver, Stored};
use crate::storage::Storage;
use crate::time::Key;

/// The lead in slots that opens an incident and that clears it. A perceptron's alarm lasts as long as
/// the incident, so it needs no second look.
const GRADED_TO_OPEN: u32 = 3;
const PUBLISHED_TO_OPEN: u32 = 1;
const TO_CLEAR: u32 = 5;

/// A decision, less what the whole device knows of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct SiteDecision {
    pub key: Key,
    pub alarm: bool,
    pub confidence: f32,
    pub status: Status,
    pub incident: Option<Key>,
    pub event: Option<(Transition, Key)>,
}

enum SiteLogic<S: Storage> {
    /// Without a judge, it only informs others.
    Voting { voter: Voter<S>, judge: Option<Combiner<S>> },
    /// With its vote for an open incident, and for none.
    Watching { watch: LimitDetector, votes: [PeerVote; 2] },
}

pub(super) struct PeersSite<S: Storage> {
    origin: u16,
    /// Its peers' places among the origins, and room for their votes.
    peers: S::Slice<u16>,
    votes: S::Slice<PeerVote>,
    mind: SiteLogic<S>,
    incident: Alarm,
    hysteresis: Hysteresis,
    own_vote: PeerVote,
    is_blind: bool,
}

impl<S: Storage> PeersSite<S> {
    pub fn new(
        storage: &mut S,
        role: &PeersSiteRole<'_>,
        method: PeersMethod,
        period_us: u64,
        ring_slots: usize,
    ) -> Self {
        let is_graded = matches!(method, PeersMethod::Graded { .. });
        let (mind, (to_open, to_clear)) = match role.watching {
            Some(watching) => (
                SiteLogic::Watching {
                    watch: LimitDetector::new(role.trouble, watching),
                    votes: if is_graded { [3 * GRADE, 0] } else { [1, -1] },
                },
                (watching.hold_slots, watching.hold_slots),
            ),
            None => {
                let judge = (!role.peers.is_empty())
                    .then(|| Combiner::new(storage, method, role.peers, ring_slots));
                let voter =
                    Voter::new(storage, method, role.trouble, role.model.is_some(), period_us);
                (
                    SiteLogic::Voting { voter, judge },
                    (if is_graded { GRADED_TO_OPEN } else { PUBLISHED_TO_OPEN }, TO_CLEAR),
                )
            }
        };
        let mut peers = storage.take(role.peers.len());
        peers.iter_mut().zip(role.peers.iter()).for_each(|(origin, peer)| *origin = peer.origin);
        Self {
            origin: role.origin,
            peers,
            votes: storage.take(role.peers.len()),
            mind,
            incident: Alarm::default(),
            hysteresis: Hysteresis {
                to_open: to_open.max(1).into(),
                to_clear: to_clear.max(1).into(),
            },
            own_vote: 0,
            is_blind: false,
        }
    }

    /// Takes over from a site of the same feature and direction, and returns whether all of it applied.
    pub fn inherit(
        &mut self,
        role: &PeersRole<'_>,
        old: &mut Self,
        old_role: &PeersRole<'_>,
        same_slots: bool,
    ) -> bool {
        // An incident that is open must still be cleared, under its own key.
        self.incident = Alarm::new(old.incident.opened());
        let id = |role: &PeersRole<'_>, origin: u16| {
            role.origins.iter().nth(origin.into()).map(|origin| origin.id)
        };
        let before =
            |&origin: &u16| old.peers.iter().position(|&old| id(old_role, old) == id(role, origin));
        let kept = || {
            self.peers
                .iter()
                .map(before)
                .enumerate()
                .filter_map(|(place, before)| Some((place, before?)))
        };
        match (&mut self.mind, &mut old.mind) {
            (SiteLogic::Watching { watch, .. }, SiteLogic::Watching { watch: old, .. }) => {
                watch.inherit(old);
                true
            }
            (
                SiteLogic::Voting { voter, judge },
                SiteLogic::Voting { voter: old_voter, judge: old_judge },
            ) => {
                voter.inherit(old_voter);
                let (Some(judge), Some(old_judge)) = (judge.as_mut(), old_judge.as_mut()) else {
                    return judge.is_none();
                };
                let is_kept = judge.inherit(old_judge, kept());
                // Stored votes mean the same only for the same peers in the same order.
                if is_kept
                    && same_slots
                    && self.peers.len() == old.peers.len()
                    && kept().filter(|(place, before)| place == before).count() == old.peers.len()
                {
                    judge.ring().inherit(old_judge.ring());
                }
                is_kept
            }
            _ => false,
        }
    }

    /// Casts its vote, and returns its weighted vote, if that is what it sends.
    pub fn sense(
        &mut self,
        readings: &[Reading],
        moment: ProfileSlot,
        is_due: bool,
        board: &mut VoteTable<S>,
        slot: &Slot<'_, S>,
    ) -> PerceptronScores {
        self.is_blind = readings.iter().any(|reading| reading.get().is_none());
        let mut weighted = PerceptronScores::default();
        match &mut self.mind {
            SiteLogic::Voting { voter, judge } => {
                self.own_vote = voter.vote(slot.key, moment, readings[0]);
                weighted = judge.as_mut().map_or(weighted, |judge| judge.begin(self.own_vote));
            }
            SiteLogic::Watching { watch, votes } => {
                watch.sense(readings, slot.is_consecutive);
                self.own_vote = votes[usize::from(self.incident.opened().is_none())];
            }
        }
        board.cast(self.origin, slot.key, self.own_vote, is_due);
        weighted
    }

    /// `None` from a site that only informs others. `is_whole` says whether every weighted vote came.
    pub fn decide(
        &mut self,
        key: Key,
        board: &VoteTable<S>,
        weighted: PerceptronScores,
        mut is_whole: bool,
    ) -> Option<SiteDecision> {
        for (vote, &origin) in self.votes.iter_mut().zip(self.peers.iter()) {
            let heard = board.vote(origin, key);
            is_whole &= heard.is_some();
            *vote = heard.unwrap_or(0);
        }
        let (alarm, confidence, event, is_warm) = match &mut self.mind {
            SiteLogic::Voting { voter, judge } => {
                let judge = judge.as_mut()?;
                let opinion = judge.decide(key, &self.votes, self.own_vote, weighted);
                // A perceptron has nothing to say before its first label, but a model has.
                let given = voter.given_chance().filter(|_| !judge.is_warm());
                let opinion = given.map_or(opinion, Opinion::of_chance);
                let is_warm = voter.is_warm() && judge.is_warm() || given.is_some();
                let confidence = if opinion.alarm { opinion.chance } else { 1.0 - opinion.chance };
                (opinion.alarm, confidence, self.update_incident(key, opinion.signs), is_warm)
            }
            SiteLogic::Watching { watch, .. } => {
                let (signs, is_warm) = (watch.signs, watch.is_warm());
                let event = signs.and_then(|signs| self.update_incident(key, signs));
                (self.incident.opened().is_some(), 1.0, event, is_warm)
            }
        };
        let status = match (is_warm, is_whole && !self.is_blind) {
            (false, _) => Status::WarmingUp,
            (true, false) => Status::Degraded,
            (true, true) => Status::Ok,
        };
        // Only damaged state could give anything else.
        let confidence = if (0.0..=1.0).contains(&confidence) { confidence } else { 0.0 };
        Some(SiteDecision {
            key,
            alarm,
            confidence,
            status,
            incident: self.incident.opened(),
            event,
        })
    }

    fn update_incident(&mut self, key: Key, signs: Signs) -> Option<(Transition, Key)> {
        let wants_change =
            if self.incident.opened().is_some() { signs.is_good } else { signs.is_bad };
        if wants_change {
            self.incident.support(1);
        } else {
            self.incident.oppose(1);
        }
        self.incident.poll_transition(key, self.hysteresis)
    }

    pub fn learn(&mut self, keys: Range<Key>, is_incident: bool) {
        self.judge().into_iter().for_each(|judge| judge.learn(keys.clone(), is_incident));
    }

    /// Its slots had the wrong keys, so no label can be matched to them.
    pub fn forget_slots(&mut self) {
        self.judge().into_iter().for_each(|judge| judge.ring().clear());
    }

    #[cfg(feature = "heap")]
    pub fn forget_incident(&mut self) {
        self.incident = Alarm::default();
    }

    pub fn judge(&mut self) -> Option<&mut Combiner<S>> {
        match &mut self.mind {
            SiteLogic::Voting { judge, .. } => judge.as_mut(),
            SiteLogic::Watching { .. } => None,
        }
    }
}

impl<S: Storage> Stored for PeersSite<S> {
    fn save(&self, out: &mut Saver<'_>) {
        self.incident.save(out);
        match &self.mind {
            SiteLogic::Voting { voter, judge } => {
                voter.save(out);
                judge.iter().for_each(|judge| judge.save(out));
            }
            SiteLogic::Watching { watch, .. } => watch.save(out),
        }
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        self.incident.restore(from)?;
        match &mut self.mind {
            SiteLogic::Voting { voter, judge } => voter
                .restore(from)
                .and_then(|()| judge.iter_mut().try_for_each(|judge| judge.restore(from))),
            SiteLogic::Watching { watch, .. } => watch.restore(from),
        }
    }
}
