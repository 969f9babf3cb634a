//! The Fogline agent: it runs one device's sites on Linux, and joins them to the gateway over MQTT.
//!
//! This library exists for the `fogline-agent` and `fogline-gateway` programs, and has no stable
//! interface. To put a device in a program of your own, use `fogline-core`.

#![allow(missing_docs, reason = "it is no public API, so a comment must add to a name")]

mod autosave;
mod bridge;
mod chain;
pub mod cli;
pub mod device_file;
pub mod driver;
pub mod feeds;
pub mod host_tasks;
pub mod identity;

#[doc(hidden)]
pub use cli::main;
