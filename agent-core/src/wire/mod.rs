//! The bytes between a device and the gateway. `docs/protocol.md` has the layout.
//!
//! Every message is a CBOR array that starts with its tag. Tags are never reused. A reader skips
//! tags that it does not know, and fields after the last one that it knows.

mod control;
mod envelope;
pub(crate) mod hosted;
mod layout;
mod list;
mod major;
mod reader;
mod sink;
#[cfg(test)]
mod tests;
mod topic;

pub use self::control::{
    Abilities, Capacity, FromDevice, FromGateway, ReadingCounts, Refusal, SessionMessage,
};
pub use self::envelope::Envelope;
pub(crate) use self::envelope::{EnvelopeEntry, EnvelopeHeader, MAX_HEADER_BYTES, MAX_KEY_BYTES};
#[cfg(feature = "heap")]
pub use self::hosted::to_vec;
pub(crate) use self::hosted::{Hosted, whole, with_minicbor};
pub use self::hosted::{Message, decode};
pub(crate) use self::layout::on_wire;
pub use self::list::{Floats, List};
pub(crate) use self::major::TEXT;
pub use self::reader::Unreadable;
pub(crate) use self::reader::{Readable, Reader, read};
pub(crate) use self::sink::{Sink, Stream, Writable};
pub use self::topic::{Channel, Direction, TaskId, Topic};

/// The version of the protocol that this release speaks.
pub const PROTOCOL_VERSION: u8 = 1;
