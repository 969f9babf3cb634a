//! How a device gets its readings.

use bytemuck::{Pod, Zeroable};

use crate::learn::Reading;
use crate::time::Key;

/// A driver's own number for one of its sensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct SensorId(pub u16);

/// The driver's sensors. Neither method may block: sample elsewhere, and hand over the latest.
pub trait Sensors {
    /// The sensor that gives a feature, if there is one. Asked when a role arrives.
    fn find(&mut self, feature: &str) -> Option<SensorId>;

    /// The sensor's reading for a slot.
    fn read(&mut self, sensor: SensorId, key: Key) -> Reading;
}
