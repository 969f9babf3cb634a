//! The demos: a broker, a gateway and agents in one process, on real loopback sockets.

mod freeway;
mod lectures;
mod office;
mod stage;
mod timeline;

pub(crate) use freeway::freeway;
pub(crate) use lectures::{Scorer, lectures};
pub(crate) use office::office;
