//! Bridges boards on serial ports to MQTT, each as a device of its own.
//!
//! `board_port` is the state machine for one port, and `driver` gives it a `serial` port and an MQTT
//! connection. `board_session` checks what passes to and from one board, and `state_transfer`
//! rewrites that board's snapshot.

mod board_port;
mod board_session;
mod driver;
mod ownership;
mod serial;
mod settings;
mod state_transfer;
#[cfg(test)]
mod tests;

pub(crate) use self::driver::{SharedSensors, bridge_boards};
pub(crate) use self::settings::{BoardTable, Boards};
