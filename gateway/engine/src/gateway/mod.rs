//! The gateway as a state machine: packets, labels and the time go in, and packets, decisions and
//! the next wake-up come out. `live` and `sim` are its two drivers.
//!
//! `gateway` routes, `task` runs one task's sessions, and the task's kind supplies the
//! [`TaskEngine`] that decides. `steps`, `snapshot` and `journal` make any such engine durable.

mod control;
mod machine;
mod monitoring;
mod storage;
mod teachers;
#[cfg(test)]
mod tests;
mod topics;

pub use self::machine::Gateway;
pub use self::storage::StoredSizes;
pub use self::topics::PublicTopic;
