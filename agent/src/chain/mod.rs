//! A device's part of a chain task: where its items come from, and the stages that score them.

mod child;
mod feed;
mod picture;
mod stage;
#[cfg(test)]
mod testing;

pub use feed::{Captured, Feed, FeedSettings};
pub use stage::{Programs, Stage, Work};
