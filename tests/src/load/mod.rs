//! A load generator: a thousand devices in one thread, and a count of what comes back.
//!
//! Every device reads its sensor at the start of each slot, all at the same instant unless they are
//! spread, and sends one MQTT message at QoS 0. The schedule never waits for the receiver.

mod devices;
mod json;
mod line;
mod plant;
mod run;
mod tally;

pub use json::{READINGS_FILTER, count_readings};
pub use line::overhear;
pub use plant::{Plant, Shape};
pub use run::{Load, Speech};
pub use tally::{Outcome, quantile};
