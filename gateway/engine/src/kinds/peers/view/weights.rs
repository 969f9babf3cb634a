//! A site's weights, which are on its device. They are fetched only while somebody looks, and one
//! at a time, so that a board needs no room for them.

use fogline_core::Instant;
use fogline_core::kinds::peers::Down;
use fogline_core::time::SECOND_US;
use serde::Serialize;

use super::PeersView;
use crate::clock::seconds;
use crate::settings::TaskShape;

/// A site is asked again after this long, or after a second until it has answered once.
const ASK_EVERY_US: u64 = 10 * SECOND_US;

#[derive(Default)]
pub(super) struct WeightRequest {
    asked_at: Option<Instant>,
    /// By peer, as far as they have come.
    weights: Vec<[f32; 2]>,
    /// The Unix time at which the last peer's came.
    answered_us: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Weights {
    /// `None` until the device has answered.
    time_s: Option<f64>,
    peers: Vec<Weight>,
}

#[derive(Clone, Debug, Serialize)]
struct Weight {
    name: String,
    toward: Option<f32>,
    away: Option<f32>,
}

impl PeersView {
    /// The member to ask for a site's weights and the first question, if it is time to.
    pub fn poll_question(&mut self, site: usize, now: Instant) -> Option<(usize, Down)> {
        let track = &mut self.tracks[site];
        let pause_us = if track.inquiry.answered_us.is_some() { ASK_EVERY_US } else { SECOND_US };
        if track.peers.is_empty()
            || track.inquiry.asked_at.is_some_and(|at| now.since(at) < pause_us)
        {
            return None;
        }
        track.inquiry.asked_at = Some(now);
        Some((track.member, Down::Weigh { seat: track.seat, peer: 0 }))
    }

    /// Returns the next question.
    pub(crate) fn handle_weight(
        &mut self,
        site: usize,
        peer: u8,
        weights: [f32; 2],
        now_us: u64,
    ) -> Option<Down> {
        let (track, place) = (&mut self.tracks[site], usize::from(peer));
        let WeightRequest { asked_at, weights: known, answered_us } = &mut track.inquiry;
        if asked_at.is_none() || place > known.len() || place >= track.peers.len() {
            return None;
        }
        known.resize(known.len().max(place + 1), weights);
        known[place] = weights;
        if place + 1 == track.peers.len() {
            *answered_us = Some(now_us);
            return None;
        }
        Some(Down::Weigh { seat: track.seat, peer: peer.checked_add(1)? })
    }

    /// Whether all that a site has is known.
    pub fn has_weights(&self, site: usize) -> bool {
        self.tracks[site].inquiry.weights.len() == self.tracks[site].peers.len()
    }

    pub fn weights(&self, site: usize, shape: &TaskShape) -> Weights {
        let track = &self.tracks[site];
        let peers = track.peers.iter().enumerate().map(|(place, &peer)| {
            let [toward, away] =
                [0, 1].map(|side| track.inquiry.weights.get(place).map(|it| it[side]));
            Weight { name: shape.subjects[usize::from(peer)].name.clone(), toward, away }
        });
        Weights { time_s: track.inquiry.answered_us.map(seconds), peers: peers.collect() }
    }
}
