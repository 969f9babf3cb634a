//! What the network keeps of a record until its label comes.

use fogline_core::internal::Vote;
use fogline_core::{Reading, stored};

use crate::fusion::learner;

/// What a primary site sent.
#[derive(Debug, Default)]
pub(in crate::fusion) struct Report {
    pub vote: Option<Vote>,
    pub fragment: Option<Vec<Reading>>,
}

stored!(Report { vote, fragment });

impl learner::Report for Report {
    fn is_blank(&self) -> bool {
        false
    }
}

/// What a node made of a record that it ran on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Run {
    pub node: usize,
    pub vote: Option<Vote>,
    /// The rank of its confidence among its recent ones.
    pub rank: f32,
}

stored!(Run { node, vote, rank });

#[derive(Debug, Default)]
pub(in crate::fusion) struct Memo {
    /// How many records were decided before this one.
    pub(super) serial: u64,
    /// By rising id.
    pub(super) runs: Vec<Run>,
    /// Every site's features in a row, missing where none were sent; or empty if no site sent any.
    pub(super) readings: Vec<Reading>,
    pub(super) answer: Option<Vote>,
    /// The trouble site that supplied the answer, if one did.
    pub(super) supplier: Option<usize>,
    /// Then, the most confident result of a lower order.
    pub(super) lower_answer: Option<Vote>,
}

stored!(Memo { serial, runs, readings, answer, supplier, lower_answer });

impl Memo {
    pub(super) fn run(&self, node: usize) -> Option<&Run> {
        self.runs.binary_search_by_key(&node, |run| run.node).ok().map(|place| &self.runs[place])
    }

    pub(super) fn vote(&self, node: usize) -> Option<Vote> {
        self.run(node)?.vote
    }

    /// The first `primaries` nodes' votes.
    pub(super) fn primary_votes(&self, primaries: usize) -> Vec<Option<Vote>> {
        (0..primaries).map(|node| self.vote(node)).collect()
    }

    pub(super) fn gather(&self, columns: &[usize]) -> Vec<Reading> {
        columns
            .iter()
            .map(|&column| self.readings.get(column).copied().unwrap_or_default())
            .collect()
    }
}
