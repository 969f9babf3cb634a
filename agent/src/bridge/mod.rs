//! Carries boards on serial ports to MQTT, each as a device of its own.
//!
//! `ferry` is the machine for one port, and `driver` gives it a `port` and a connection. `escort`
//! stays with one board and checks what passes, and `handover` changes its snapshot for it.

mod board_port;
mod board_session;
mod driver;
mod ownership;
mod serial;
mod settings;
mod state_transfer;
#[cfg(test)]
mod tests;

pub(crate) use self::driver::{BridgeContext, carry};
pub(crate) use self::settings::{BoardTable, Boards};
