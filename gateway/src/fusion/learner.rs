//! The gateway's half of a fusion method.

use fogline_core::Key;
use fogline_core::internal::fusion::{Down, Up};
use fogline_core::internal::{Class, Stored, Vote};

use crate::engine::{Context, Notice, Stopwatch};

/// Turns the sites' reports into an answer, and learns when the label comes.
///
/// Sites are numbered as in the task's settings. Records are decided in the order of their keys,
/// and each is learned at most once, at any later time or never.
pub(super) trait Learner: Stored + Send {
    /// What one site said of one record.
    type Report: Stored + Default + Send;
    /// What must be kept of a decided record in order to learn from it.
    type Memo: Stored + Default + Send;

    /// Checks a site's message. `None` if it makes no sense for this site and method.
    fn read(&self, site: usize, message: &Up<'_>) -> Option<Self::Report>;

    /// Repeats a site's standing orders, at the start of a session.
    fn greet(&self, site: usize, sites: &mut Downlink<'_, '_>);

    /// Decides a record, from a report for each site that sent one in time.
    fn decide(
        &mut self,
        reports: Vec<Option<Self::Report>>,
        sites: &mut Downlink<'_, '_>,
    ) -> Answer<Self::Memo>;

    fn learn(&mut self, memo: Self::Memo, class: Class, sites: &mut Downlink<'_, '_>);
}

pub(super) struct Answer<Memo> {
    /// `None` while there is nothing to go on.
    pub vote: Option<Vote>,
    pub memo: Memo,
    pub effort: Option<Effort>,
}

/// What a record cost, in the terms of the trouble-site papers.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Effort {
    /// Fragments sent to trouble sites, by primary sites and by other trouble sites.
    pub fragments: usize,
    /// The features in them.
    pub features: usize,
    /// The gateway's classifiers, each after its sources.
    pub nodes: Vec<NodeEffort>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeEffort {
    /// Sites are the first nodes, with their own numbers.
    pub id: usize,
    pub sources: Vec<usize>,
    /// Predicting this record, and training since the one before.
    pub busy_ns: u64,
}

/// Where a site is: its device's number in the task, and its own on that device.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seat {
    pub member: usize,
    pub seat: u8,
}

/// A learner's way to its sites and to the log.
pub(super) struct Downlink<'a, 'c> {
    /// The record at hand.
    pub key: Key,
    pub seats: &'a [Seat],
    pub context: &'a mut Context<'c>,
}

impl Downlink<'_, '_> {
    /// Sends a site the message made for its seat, reliably.
    pub fn tell<'m>(&mut self, site: usize, message: impl FnOnce(u8) -> Down<'m>) {
        let Seat { member, seat } = self.seats[site];
        self.context.send(member, self.key, &message(seat));
    }

    pub fn notice(&mut self, notice: Notice) {
        self.context.notice(notice);
    }

    pub fn stopwatch(&self) -> Option<Stopwatch> {
        self.context.stopwatch
    }
}
