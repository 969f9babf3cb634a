//! MQTT 3.1.1, for the agent and the gateway alike.
//!
//! Everything goes at QoS 0, because the delivery layer repairs loss end to end. That leaves so
//! little of the protocol that rumqttc is used for its packets only. Its event loop cannot pass
//! over an oversize packet, so one large retained message would have it reconnect for ever.

mod address;
mod connection;
mod credentials;
mod dial;
mod frames;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod keeper;
mod session;
mod socket;
mod tls;

pub use address::{BrokerAddress, Node};
pub use connection::{Connection, Incoming};
pub use credentials::{CertificateFiles, Credentials, PemFile};
pub use dial::write as write_packet;
pub use frames::{Frame, Frames, MAX_PACKET_BYTES};
pub use session::{Session, Traffic, Will};
pub use socket::Prompt;
pub use tls::tls_provider;
