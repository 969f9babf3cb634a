//! Learns a site's weights away from its device, as the site itself would have.

use super::combiner::Combiner;
use super::perceptron::PerceptronScores;
use super::role::{Peer, PeersMethod};
use crate::storage::Heap;
use crate::time::Key;
use crate::wire::List;

/// For a gateway that has the votes and the labels of the past.
pub struct WeightTrainer {
    combiner: Combiner<Heap>,
    peers: usize,
}

impl WeightTrainer {
    /// With the weights that a new site has.
    pub fn new(method: PeersMethod, peers: &[Peer]) -> Self {
        Self { combiner: Combiner::new(&mut Heap, method, List::of(peers), 1), peers: peers.len() }
    }

    /// Takes a slot's votes, by peer, and whether it had an incident, if that is known. Keys must rise.
    pub fn add_slot(&mut self, key: Key, votes: &[i8], is_incident: Option<bool>) {
        self.combiner.begin(0);
        self.combiner.decide(key, votes, 0, PerceptronScores::default());
        if let Some(is_incident) = is_incident {
            self.combiner.learn(key..key.next(), is_incident);
        }
    }

    /// What [`Down::SetWeights`](super::Down::SetWeights) carries: two for each peer, and then for the bias.
    pub fn weights(&mut self) -> impl Iterator<Item = [f32; 2]> {
        (0..=self.peers).map(|place| {
            let mut weights = [0.0; 2];
            self.combiner.visit_learned(place, |at, weight| weights[at] = *weight);
            weights
        })
    }
}
