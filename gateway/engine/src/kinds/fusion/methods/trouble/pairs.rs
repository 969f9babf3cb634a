//! The pairs of nodes that might become a trouble site, and those that have been tried and barred.

use std::collections::BTreeMap;

use fogline_learn::{Adwin, Shift};

use super::monitors::CreationMonitor;

const BLACKLIST_DELTA: f64 = 0.002;

/// Two nodes' ids, the lower first.
pub(super) type Pair = [usize; 2];

#[derive(Default)]
pub struct Pairs {
    pub(super) watched: BTreeMap<Pair, CreationMonitor>,
    /// For each barred pair, a detector on each node's correctness.
    pub(super) barred: BTreeMap<Pair, [Adwin; 2]>,
}

impl Pairs {
    /// Watches exactly the pairs of `free` nodes, given in rising order, that are not barred.
    pub fn refresh(&mut self, free: &[usize]) {
        let mut known = std::mem::take(&mut self.watched);
        for (place, &first) in free.iter().enumerate() {
            let pairs = free[place + 1..].iter().map(|&second| [first, second]);
            for pair in pairs.filter(|pair| !self.barred.contains_key(pair)) {
                self.watched.insert(pair, known.remove(&pair).unwrap_or_default());
            }
        }
    }

    /// Counts a record that the system got wrong, for each pair of which `would_forward` can tell.
    pub fn observe_error(&mut self, would_forward: impl Fn(Pair) -> Option<[bool; 2]>) {
        for (&pair, monitor) in &mut self.watched {
            if let Some(facts) = would_forward(pair) {
                monitor.update(facts);
            }
        }
    }

    /// The pairs that qualify for a trouble site, by falling agreement, with no node in two.
    pub fn qualified(&self) -> Vec<Pair> {
        let mut fired: Vec<_> = self
            .watched
            .iter()
            .filter_map(|(pair, monitor)| Some((*pair, monitor.fired()?)))
            .collect();
        fired.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut chosen: Vec<Pair> = Vec::new();
        for (pair, _) in fired {
            if !chosen.as_flattened().iter().any(|taken| pair.contains(taken)) {
                chosen.push(pair);
            }
        }
        chosen
    }

    pub fn bar(&mut self, pair: Pair) {
        self.barred.insert(pair, Default::default());
    }

    /// Lifts the bars on a node that no longer exists.
    pub fn forget(&mut self, node: usize) {
        self.barred.retain(|pair, _| !pair.contains(&node));
    }

    /// Feeds the barred pairs' detectors, and returns whether any bar was lifted.
    ///
    /// Only a rise in accuracy lifts one, as in the runs behind the published tables.
    pub fn observe_correctness(&mut self, was_right: impl Fn(usize) -> Option<bool>) -> bool {
        let before = self.barred.len();
        self.barred.retain(|pair, detectors| {
            !pair.iter().zip(detectors).any(|(&node, detector)| {
                was_right(node).and_then(|right| detector.observe(right, BLACKLIST_DELTA))
                    == Some(Shift::Rose)
            })
        });
        self.barred.len() < before
    }

    pub fn nodes(&self) -> impl Iterator<Item = usize> {
        self.watched.keys().flatten().copied()
    }
}
