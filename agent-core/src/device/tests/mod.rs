//! A device against a scripted gateway.

mod alone;
mod bad_input;
mod capacity;
mod handshake;
mod harness;
mod learning;
mod policies;
mod roles;
mod slots;
mod snapshots;
mod windows;
