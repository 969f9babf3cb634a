//! A device's part of a chain task: where its items come from, and the stages that score them.
//!
//! `host` and its `source`s and `station`s are state machines. A live driver adds `capture`, which
//! paces the `feed`s, and `crew`, which runs the `stage`s.

mod source;
mod task;

pub(crate) use self::source::SourceCounts;
pub(crate) use self::task::ChainTask;
