//! A load generator: a thousand devices in one thread, and a count of what comes back.
//!
//! Every device reads its sensor at the start of each slot, all at the same instant unless they are
//! spread, and sends one MQTT message at QoS 0. The schedule never waits for the receiver.

mod connection;
mod devices;
mod json;
mod results;
mod run;
mod topology;

pub use connection::subscribe_timed;
pub use json::{READINGS_FILTER, count_readings};
pub use results::{LoadResults, quantile};
pub use run::{OfferedLoad, Protocol};
pub use topology::{Shape, Topology};
