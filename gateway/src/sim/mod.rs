//! The simulator: the real gateway and devices on a virtual clock, passing real encoded packets.
//!
//! The `world` steps them from one of their `wake_ups` to the next, over a metered `network`. `stages`
//! runs a chain's stages, and `sensors` serves a replay's rows. `faults` has the seeded fault tests.

#[cfg(test)]
mod faults;
mod network;
mod sensors;
mod stages;
mod wake_ups;
mod world;

pub(crate) use self::sensors::RowSensors;
pub(crate) use self::world::World;
#[cfg(test)]
pub(crate) use self::world::{DeviceSensors, relearn};
