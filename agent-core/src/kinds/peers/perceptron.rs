//! The published method (Turaga and van der Schaar): a cost-weighted perceptron over votes of ±1.
//!
//! As corrected here, it has a bias, updates on ties, adds the votes of the labelled slot and not
//! of the present one, and may decide by its weights' running mean.

use core::ops::Range;

use super::PeerVote;
use super::role::ErrorCosts;
use super::vote_history::VoteHistory;
use crate::storage::Storage;
use crate::time::Key;

const AVERAGED_OVER: u32 = 1_000;

/// The score of some votes, by the weights that learn and by those that decide.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct PerceptronScores {
    pub learning: f32,
    pub deciding: f32,
}

impl core::ops::Add for PerceptronScores {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { learning: self.learning + other.learning, deciding: self.deciding + other.deciding }
    }
}

pub(super) struct Perceptron<S: Storage> {
    costs: ErrorCosts,
    /// One for each vote, and then the bias.
    pub weights: S::Slice<f32>,
    pub averaged: S::Slice<f32>,
    slots: u32,
    pub is_trained: bool,
    pub history: VoteHistory<S>,
}

crate::stored!(Perceptron<S: Storage> { weights, averaged, slots, is_trained, history });

impl<S: Storage> Perceptron<S> {
    /// The history keeps `kept` values of each of `slots` slots.
    pub fn new(
        storage: &mut S,
        costs: ErrorCosts,
        votes: usize,
        kept: usize,
        slots: usize,
    ) -> Self {
        let (weights, averaged) = (storage.take(votes + 1), storage.take(votes + 1));
        Self {
            costs,
            weights,
            averaged,
            slots: 0,
            is_trained: false,
            history: VoteHistory::new(storage, slots, kept),
        }
    }

    /// `kept` pairs the place of each peer that stays with the place that it had. A new one starts at 0.
    pub fn inherit(&mut self, old: &Self, kept: impl Iterator<Item = (usize, usize)>) {
        for (place, before) in kept.chain([(self.weights.len() - 1, old.weights.len() - 1)]) {
            (self.weights[place], self.averaged[place]) =
                (old.weights[before], old.averaged[before]);
        }
        (self.slots, self.is_trained) = (old.slots, old.is_trained);
    }

    /// Call at the start of every slot.
    pub fn average(&mut self) {
        self.slots =
            if self.costs.averaging { self.slots.saturating_add(1).min(AVERAGED_OVER) } else { 1 };
        for (averaged, weight) in self.averaged.iter_mut().zip(self.weights.iter()) {
            *averaged += (weight - *averaged) / self.slots as f32;
        }
    }

    /// `bias` is 1, or 0 to leave it out.
    pub fn scores(&self, votes: &[PeerVote], bias: PeerVote) -> PerceptronScores {
        PerceptronScores {
            learning: dot(&self.weights, votes, bias),
            deciding: dot(&self.averaged, votes, bias),
        }
    }

    /// Scores each slot's stored votes with the present weights.
    pub fn learn(&mut self, keys: Range<Key>, is_incident: bool) {
        self.learn_by(keys, is_incident, |weights, votes| (dot(weights, votes, 1), votes));
    }

    /// For a site that knows only its own weight. The history has its vote and then the sign of the
    /// whole score at the time, on which all sites agree, and so on whether to learn.
    pub fn learn_own_weight(&mut self, keys: Range<Key>, is_incident: bool) {
        self.learn_by(keys, is_incident, |_, kept| (kept[1].into(), &kept[..1]));
    }

    fn learn_by(
        &mut self,
        keys: Range<Key>,
        is_incident: bool,
        recall: impl for<'k> Fn(&[f32], &'k [PeerVote]) -> (f32, &'k [PeerVote]),
    ) {
        let step = if is_incident { self.costs.miss } else { -self.costs.false_alarm };
        self.history.take(keys, |_, kept| {
            self.is_trained = true;
            let (score, votes) = recall(&self.weights, kept);
            if step * score <= 0.0 {
                self.weights
                    .iter_mut()
                    .zip(votes.iter().chain(&[1]))
                    .for_each(|(weight, &vote)| *weight += step * f32::from(vote));
            }
        });
    }

    /// A score as log-odds, roughly: the method itself has no notion of confidence.
    pub fn log_odds(&self, score: f32) -> f32 {
        score / (self.costs.miss + self.costs.false_alarm)
    }
}

fn dot(weights: &[f32], votes: &[PeerVote], bias: PeerVote) -> f32 {
    weights
        .iter()
        .zip(votes.iter().chain(&[bias]))
        .map(|(weight, &vote)| weight * f32::from(vote))
        .sum()
}
