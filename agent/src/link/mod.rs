//! MQTT 3.1.1, for the agent and the gateway alike.
//!
//! Everything goes at QoS 0, because the delivery layer repairs loss end to end. That leaves so
//! little of the protocol that rumqttc is used for its packets only. Its event loop cannot pass
//! over an oversize packet, so one large retained message would have it reconnect for ever.

mod address;
mod connection;
mod frames;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod session;

pub use address::BrokerAddress;
pub use connection::{Connection, Incoming};
pub use frames::{Frame, Frames, MAX_PACKET_BYTES};
pub use session::{Session, Traffic, Will};
