//! A device against a scripted gateway.

mod alone;
mod bad_input;
mod bench;
mod capacity;
mod handshake;
mod learning;
mod policies;
mod roles;
mod slots;
mod snapshots;
mod windows;
