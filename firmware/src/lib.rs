//! Fogline on a microcontroller: one site or a few, behind a serial cable to an agent's bridge.
//!
//! A board gives [`run`] its [`Hardware`], and needs no other code. Which task it serves, by which
//! method and from which sensors, it is told by the gateway.

#![cfg_attr(not(test), no_std)]

pub use app::run;
pub use fogline_core::cable::{BoardModel, frame_bytes};
pub use hardware::{Flash, Hardware, Mcu, Serial};

mod app;
mod board;
mod cable;
mod device_loop;
mod hardware;
mod sensors;
mod snapshots;
