//! The product on a virtual clock and network: the real gateway and devices, passing the real
//! encoded packets. A replay is this with a recording for sensors.

mod bequest;
mod chain;
mod crew;
#[cfg(test)]
mod faults;
mod fusion;
mod inspector;
mod muster;
mod network;
#[cfg(test)]
mod outages;
mod peers;
mod player;
mod raw_twin;
mod replay;
#[cfg(test)]
mod rig;
mod rows;
mod scorer;
mod sheaf;
mod tape;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod umpire;
mod wake_ups;
mod watching;
mod world;

pub(crate) use bequest::Bequest;
pub(crate) use fusion::{Record, Replay};
pub(crate) use replay::{Playback, ReplayOptions, Verdict, playback};
#[cfg(test)]
pub(crate) use rig::Rig;
pub(crate) use rows::Rows;
#[cfg(test)]
pub(crate) use {chain::ChainReplay, peers::PeersReplay, rows::RowItem, rows::TableRow};
