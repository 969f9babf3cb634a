//! A device against a scripted gateway.

mod bad_input;
mod bench;
mod capacity;
mod handshake;
mod learning;
mod slots;
mod snapshots;
