//! Alarms of fusion and chain tasks, which open and clear far less often than decisions change.
//!
//! A peers site raises its own, so that they go on without the gateway.

mod alarms;
mod rules;

pub(crate) use alarms::{Alarms, Event};
pub(crate) use rules::EventRules;
