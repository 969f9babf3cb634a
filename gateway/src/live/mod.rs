//! The gateway on real sockets and the real clock.

mod broker;
mod claims;
mod clerk;
mod clock;
mod courier;
mod driver;
mod herald;
mod log;
mod pace;
mod watcher;
mod writer;

pub(crate) use broker::{EmbeddedBroker, Guard};
pub(crate) use clock::Clocks;
pub(crate) use courier::Courier;
pub(crate) use driver::{LIVE_SEED, Server};
pub(crate) use log::Log;
