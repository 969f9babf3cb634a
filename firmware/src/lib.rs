//! Fogline on a microcontroller: one site or a few, behind a serial cable to an agent's bridge.
//!
//! A board gives [`run`] its [`Parts`], and needs no other code. Which task it serves, by which
//! method and from which sensors, it is told by the gateway.

#![cfg_attr(not(test), no_std)]

pub use app::run;
pub use fogline_core::cable::{BoardModel, frame_bytes};
pub use parts::{Chip, Flash, Parts, Serial};

mod app;
mod line;
mod parts;
mod senses;
mod snapshots;
mod turn;
