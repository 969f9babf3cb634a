//! The roles and messages of a chain task.
//!
//! Only a host takes part in a chain, so these own their data. The device keeps the session, and
//! lends it through a [`Port`](crate::device::Port) to the agent, which has the sources and stages.

mod message;
mod parcel;
mod role;

pub use message::{Down, Fault, FaultKind, Item, Job, Scored, Up};
#[cfg(test)]
pub(crate) use parcel::Freight;
pub use parcel::{Assembly, Parcel};
pub use role::{ChainRole, Crop, Exception, Recipe, Scorer, SourceRole, StageRole};

/// The most stages of a chain.
pub const MAX_STAGES: usize = 8;
/// The longest payload of an item.
pub const MAX_PAYLOAD_BYTES: usize = 8 << 20;
/// The longest text that a stage can pass on.
pub const MAX_TEXT_BYTES: usize = 16 << 10;
