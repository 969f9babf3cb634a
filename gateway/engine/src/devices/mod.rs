//! The gateway's sessions with devices: who is there, how healthy, and how much each may send.

mod health;
mod member;
mod members;
mod rate_limit;
mod rejection;
mod zone;

pub(crate) use self::health::ReadingTotals;
pub use self::health::{DeviceState, DeviceStatus};
pub use self::member::MISSED_HEARTBEATS;
pub(crate) use self::member::{Member, Presence};
pub(crate) use self::members::{GatewayTransmit, Members};
pub(crate) use self::rate_limit::RateLimit;
pub use self::rejection::Rejection;
pub(crate) use self::zone::ZoneUpdates;
