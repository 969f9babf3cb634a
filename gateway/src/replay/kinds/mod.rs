//! What each kind of task adds to a replay, and the registry of them.

mod chain;
mod fusion;
mod peers;

pub(crate) use self::chain::ChainReplay;
pub(super) use self::chain::ChainReport;
pub(crate) use self::fusion::{FusionReplay, Record};
pub(super) use self::fusion::{IdMatcher, RoomRow, TroubleHistory};
pub(crate) use self::peers::PeersReplay;
