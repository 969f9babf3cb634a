//! What the agent and the gateway both need of tokio: the MQTT link, sensor inputs and signals.
//!
//! It is apart from `fogline-host` so that the engine cannot reach it. It has no stable interface.

#![allow(missing_docs, reason = "it is no public API, so a comment must add to a name")]

pub mod inputs;
pub mod mqtt;
pub mod process;
pub mod stage_threads;
