//! A device's sites of a peers task, where each site has its own yes/no question and its
//! neighbours know something about it.
//!
//! A site casts a one-byte vote at the start of each slot, and decides a little later on all the
//! votes that it has heard. Votes go from device to device through the broker, so deciding needs
//! no gateway. That only hands out roles and labels, and keeps the history.

mod board;
mod graded;
mod incident;
mod judge;
mod mean;
mod message;
mod perceptron;
mod profile;
mod ring;
mod role;
mod site;
mod sites;
#[cfg(test)]
mod tests;
mod verdict;
mod voter;
mod watch;

pub use message::{Down, Sideways, Up};
pub use role::{
    Condition, Costs, Method, Origin, Peer, PeersRole, Relation, SiteRole, Trouble, Watching,
};
pub(crate) use sites::PeersSites;
pub use verdict::{Status, Transition, Verdict};

/// Positive for trouble, negative against it, and 0 for nothing to say.
type Vote = i8;
