//! Tests of the whole gateway with its devices, in the simulator.

mod chain;
mod fusion;
mod gateway;
mod labels;
mod monitor;
mod outages;
mod peers;
mod replay;
mod support;
mod teachers;

pub(crate) use self::support::{FIRST_KEY, Rig, entangled, plain, play, slow};
