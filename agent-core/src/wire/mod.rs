//! The bytes between a device and the gateway. `docs/protocol.md` has the layout.
//!
//! Every message is a CBOR array that starts with its tag. Tags are never reused. A reader skips
//! tags that it does not know, and fields after the last one that it knows.

mod cbor;
mod control;
mod envelope;
#[cfg(test)]
mod tests;
mod topic;

#[cfg(feature = "heap")]
pub use cbor::to_vec;
pub use cbor::{Floats, List, Message, Unreadable, decode};
pub(crate) use cbor::{Sink, whole};
pub use control::{Abilities, Capacity, FromDevice, FromGateway, Ledger, Refusal, Upkeep};
pub use envelope::Envelope;
pub(crate) use envelope::{Header, Item, MAX_HEADER_BYTES, MAX_KEY_BYTES};
pub use topic::{Channel, Direction, TaskId, Topic};

/// The version of the protocol that this release speaks.
pub const PROTOCOL_VERSION: u8 = 1;
