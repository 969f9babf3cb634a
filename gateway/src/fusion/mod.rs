//! Fusion tasks: sites see different features of one thing, and the gateway says what it is.
//!
//! `engine` gathers each record's reports, decides it once and keeps it for its label, whatever
//! the method. A method supplies the `learner`.

mod codes;
mod costs;
mod engine;
mod history;
mod inbox;
mod labelling;
mod learner;
mod legacy;
mod method;
mod roles;
mod settings;
mod site;
#[cfg(test)]
mod tests;
mod trouble;
mod votes;

pub(crate) use costs::{CostMeter, Costs};
pub(crate) use learner::{Effort, NodeEffort};
pub(crate) use legacy::Legacy;
pub(crate) use method::{Method, Predecessor, engine, engine_after};
pub(crate) use settings::FusionSettings;
pub(crate) use trouble::TroubleEvent;
