//! The product on a virtual clock and network: the real gateway and devices, passing the real
//! encoded packets. A replay is this with a recording for sensors.

#[cfg(test)]
mod faults;
mod network;
mod sensors;
mod stages;
mod wake_ups;
mod world;

pub(crate) use self::sensors::RowSensors;
#[cfg(test)]
pub(crate) use self::world::DeviceSensors;
pub(crate) use self::world::World;
