//! The product on a virtual clock and network: the real gateway and devices, passing the real
//! encoded packets. A replay is this with a recording for sensors.

#[cfg(test)]
mod faults;
mod network;
mod replay;
#[cfg(test)]
mod rig;
mod tape;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod world;

pub(crate) use replay::{Replay, ReplayOptions, Verdict};
#[cfg(test)]
pub(crate) use rig::Rig;
