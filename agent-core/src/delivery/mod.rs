//! The one delivery layer, under every kind of task and on both ends.
//!
//! MQTT is used as a datagram service: a broker's acknowledgement says nothing of whether the
//! gateway has a message, so order, acknowledgement and repair all happen here, end to end.

mod clock;
mod link;
mod queue;
mod retry;
#[cfg(test)]
mod tests;

pub(crate) use self::clock::Clock;
pub use self::link::{Delivery, Link};
pub use self::retry::Backoff;
