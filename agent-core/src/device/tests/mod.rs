//! A device against a scripted gateway.

mod bad_input;
mod bench;
mod capacity;
mod handshake;
mod learning;
mod policies;
mod slots;
mod snapshots;
