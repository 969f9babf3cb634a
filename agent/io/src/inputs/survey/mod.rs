//! `fogline-agent sensors`: what a device has, and what a broker carries, as lines of a device file.

mod devices;
mod heard;
mod listing;
mod local;

pub use self::heard::HeardTopics;
pub use self::listing::Listing;
pub use self::local::{list_ports, list_sysfs, list_termux};
