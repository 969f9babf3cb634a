//! Fusion tasks: sites see different features of one thing, and the gateway says what it is.
//!
//! A `fleet` has a `room` for each subject, and a plain task is a fleet of one. A room gathers each
//! record, decides it once and keeps it for its label: by `slots`, or by `ids`. One of the
//! `methods` does the learning.

mod carryover;
mod fleet;
mod ids;
mod kind;
mod methods;
mod roles;
mod room;
mod settings;
mod slots;
mod view;

pub(super) use self::kind::KIND;
pub use self::methods::{
    CostMeter, Costs, CreationMonitor, Effort, PairWindow, Pairs, Removal, RemovalMonitors,
    Supplied, TroubleEvent, TroubleNetwork, TroubleReport, creation_threshold, epsilon,
};
pub use self::settings::{FusionMethod, FusionSettings, TroubleSettings};
pub use self::slots::SlotRoom;
