//! A device's part of a chain task: where its items come from, and the stages that score them.
//!
//! `host` and its `source`s and `station`s are state machines. A live driver adds `capture`, which
//! paces the `feed`s, and `crew`, which runs the `stage`s.

mod capture;
mod child;
mod crew;
mod feed;
mod host;
mod order;
mod picture;
mod source;
mod stage;
mod station;
#[cfg(test)]
mod testing;

pub(crate) use capture::Capture;
pub(crate) use child::Child;
pub use crew::Crew;
pub use feed::{Captured, Feed, FeedSettings};
pub(crate) use host::Host;
pub use order::{Bench, Order, Post, Report};
pub(crate) use source::Account;
pub use stage::{Programs, Stage, Work};
pub use station::Station;
