//! Where a device's readings come from.
//!
//! Each input has a thread that waits on the outside world: `mqtt`, `stream` or `sysfs`. What it
//! hears becomes a `message` of named fields, which its `intake` deals out to a `gauge` for each
//! feature. `Inputs` only ever looks at the gauges, so no sensor can hold up a slot.

#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod gauge;
mod intake;
mod message;
mod mqtt;
mod play;
mod playout;
mod record;
mod sensors;
mod settings;
mod stop;
mod stream;
mod survey;
mod sysfs;
#[cfg(test)]
mod tests;

pub(crate) use play::Player;
pub(crate) use record::Record;
pub(crate) use sensors::Inputs;
pub(crate) use settings::InputSettings;
pub(crate) use survey::Survey;
