//! Home Assistant as a source of readings, through its WebSocket API.
//!
//! The `client` logs in and sends commands. `live` follows the entities that tasks read, and `past`
//! fills the gaps in their history. `catalog` lists entities for the page, and `mqtt` looks at and
//! sets up Home Assistant's side of the broker.

mod catalog;
mod client;
mod live;
mod mqtt;
mod past;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use self::catalog::{ListedFeature, list_features};
pub(crate) use self::client::{Client, SourceError};
pub(crate) use self::live::{SourceStatus, follow};
pub(crate) use self::mqtt::{BrokerLogin, MqttState, add_broker, mqtt_state};
pub(crate) use self::past::{PastRequest, import};
