//! Alarms of fusion and chain tasks, which open and clear far less often than decisions change.
//!
//! A peers site raises its own, so that they go on without the gateway.

mod alarms;
mod rules;
mod stored;

pub(crate) use self::alarms::{AlarmEvent, Alarms};
pub(crate) use self::rules::{EventRules, EventsEntry, calm_class};
pub(crate) use self::stored::StoredAlarms;
