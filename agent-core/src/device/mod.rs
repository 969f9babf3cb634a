//! A device: the sites that the gateway has given it, and its end of the protocol.
//!
//! `machine` finds the gateway and takes on roles, and `task` runs one of them slot by slot.
//! Neither names a kind of task.

mod fit;
#[cfg(feature = "heap")]
mod head_start;
mod host_work;
mod machine;
#[cfg(feature = "heap")]
mod scoring;
mod snapshot;
mod task;
#[cfg(test)]
mod tests;

pub use self::machine::{Audience, Device, Event, Transmit};
