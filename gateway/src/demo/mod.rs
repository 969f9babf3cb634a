//! The demos: a broker, a gateway and agents in one process, on real loopback sockets.

mod freeway;
mod lectures;
mod office;
mod runner;
mod timeline;

pub(crate) use self::freeway::freeway;
pub(crate) use self::lectures::{DemoScorer, lectures};
pub(crate) use self::office::office;
