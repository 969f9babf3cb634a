//! The site of `votes`. It sends how the classes rank, and its readings only when asked.

use super::classifier::LocalClassifier;
use super::last_sent::LastSent;
use super::message::Up;
use super::role::FusionSiteRole;
use crate::delivery::Delivery;
use crate::learn::{Class, Reading};
use crate::site::Slot;
use crate::storage::Storage;
use crate::wire::Floats;

/// A lag is this many times ln(1 + how far the class trails in log odds): finest near a tie.
const LAG_STEPS: f32 = 16.0;

/// How far a class with this lag trails in log odds, at most.
pub fn read_lag(lag: f32) -> f32 {
    libm::expm1f(lag / LAG_STEPS)
}

pub(super) fn longest_message_bytes(features: usize, classes: usize) -> usize {
    7 + classes.max(features * size_of::<f32>())
}

pub(super) struct VotingSite<S: Storage> {
    private: bool,
    pub classifier: LocalClassifier<S>,
    /// Scratch, one a class.
    scores: S::Slice<f32>,
    pub last_sent: LastSent<S>,
}

crate::stored!(VotingSite<S: Storage> { classifier, last_sent });

impl<S: Storage> VotingSite<S> {
    pub fn new(storage: &mut S, private: bool, role: &FusionSiteRole<'_>, classes: usize) -> Self {
        Self {
            private,
            classifier: LocalClassifier::new(storage, role, classes),
            scores: storage.take(classes),
            last_sent: LastSent::new(storage, classes),
        }
    }

    pub fn handle_joined(&self, seat: u8, slot: &mut Slot<'_, S>) {
        if let Some((key, lags)) = self.last_sent.last() {
            slot.repeat(key, &Up::Ballot { seat, lags });
        }
    }

    pub fn sense(&mut self, seat: u8, readings: &[Reading], slot: &mut Slot<'_, S>) {
        let is_missing = readings.iter().all(|reading| reading.get().is_none());
        let scores = if is_missing { &mut [] } else { &mut self.scores[..] };
        let (mut top, mut likeliest) = (f32::MIN, None);
        for (class, score) in scores.iter_mut().enumerate() {
            let class = Class(class as u8);
            *score = self.classifier.log_score(readings, class).unwrap_or(f32::MIN);
            if *score > top {
                (top, likeliest) = (*score, Some(class));
            }
        }
        slot.decided = slot.decided.max(likeliest);
        let lags = scores
            .iter()
            .map(|score| libm::ceilf(LAG_STEPS * libm::logf(1.0 + (top - score))) as u8);
        if self.last_sent.current(slot).is_none_or(|held| lags.clone().ne(held.iter().copied())) {
            let lags = self.last_sent.set(slot.key, lags);
            slot.send(Delivery::Reliable, &Up::Ballot { seat, lags });
        }
    }

    pub fn learn(&mut self, readings: &[Reading], class: Class) {
        self.classifier.learn(readings, class);
    }

    pub fn handle_pull(&self, seat: u8, readings: &[Reading], slot: &mut Slot<'_, S>) {
        if !self.private {
            slot.send(
                Delivery::Latest,
                &Up::Fragment { seat, readings: Floats::of_readings(readings) },
            );
        }
    }
}
