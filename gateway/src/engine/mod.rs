//! The gateway as a state machine: packets, labels and the time go in, and packets, decisions and
//! the next wake-up come out. `live` and `sim` are its two drivers.
//!
//! `gateway` routes, `task` runs one task's sessions, and the task's kind supplies the
//! [`TaskEngine`] that decides.

mod context;
mod gateway;
mod label;
mod member;
mod notice;
mod outcome;
mod output;
mod roster;
#[cfg(test)]
mod snapshot;
mod task;
#[cfg(test)]
mod tests;
mod topics;

pub(crate) use context::{Context, Now, Stopwatch, TaskEngine, timed};
pub(crate) use gateway::Gateway;
pub(crate) use notice::Notice;
pub(crate) use outcome::{Outcome, Outcomes, Rejection};
pub(crate) use output::{Decision, Output, Status};
pub(crate) use task::MISSED_HEARTBEATS;
pub(crate) use topics::PublicTopic;
