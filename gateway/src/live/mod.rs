//! The gateway on real sockets and the real clock.

mod broker;
mod claims;
mod clock;
mod coalescing;
mod driver;
mod http_requests;
mod label_client;
mod log_watcher;
mod state_publisher;
mod store_writer;

pub(crate) use self::broker::{BrokerAuth, EmbeddedBroker};
pub(crate) use self::driver::{LIVE_SEED, Server};
pub(crate) use self::label_client::LabelClient;
