//! Fusion tasks: sites see different features of one thing, and the gateway says what it is.
//!
//! `engine` gathers each record's reports, decides it once and keeps it for its label, whatever
//! the method. A method supplies the `learner`. A `fleet` has such an engine for each `room`. Where records
//! have ids and not slots, a `line` takes its place.

mod codes;
mod costs;
mod engine;
mod estate;
mod fleet;
mod head_start;
mod history;
#[cfg(test)]
mod horizon_tests;
mod inbox;
mod insight;
mod labelling;
mod learner;
mod legacy;
mod line;
mod method;
mod packed;
mod roles;
mod room;
mod settings;
mod site;
#[cfg(test)]
mod tests;
mod trouble;
mod votes;
mod window;

pub(crate) use costs::{CostMeter, Costs};
pub(crate) use estate::{Estate, Predecessor};
pub(crate) use fleet::{FleetSettings, fill};
pub(crate) use learner::{Effort, NodeEffort};
pub(crate) use line::IdSettings;
pub(crate) use method::{Method, engine, engine_after};
pub(crate) use settings::FusionSettings;
pub(crate) use trouble::TroubleEvent;
