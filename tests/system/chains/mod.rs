//! Chains, live: a broker, a gateway, and agents with their feeds and programs.

mod changes;
pub mod deployment;
mod examples;
mod faults;
mod frames;
mod overload;
mod restarts;
mod statuses;
mod stops;
mod workers;
