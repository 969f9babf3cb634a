//! A device's part of a chain task: where its items come from, and the stages that score them.
//!
//! `task` and its `source`s are state machines. The live driver paces the feeds, and runs the
//! stages on threads.

mod held_item;
mod source;
mod task;
mod undecided;

pub(crate) use self::source::SourceCounts;
pub(crate) use self::task::ChainTask;
