//! The Fogline agent: it runs one device's sites on Linux, and joins them to the gateway over MQTT.
//!
//! This library exists for the `fogline-agent` and `fogline-gateway` programs, and has no stable
//! interface. To put a device in a program of your own, use `fogline-core`.

mod cli;
mod driver;
mod inputs;
mod link;
mod process;
mod publications;
mod recording;
mod settings;
mod store;
mod suggest;

#[doc(hidden)]
pub use cli::main;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub use link::fuzzing;

/// What the gateway shares with the agent. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::driver::{Identity, drive, new_device};
    pub use crate::link::{
        BrokerAddress, Connection, Frame, Frames, Incoming, MAX_PACKET_BYTES, Session, Traffic,
    };
    pub use crate::process::{
        Failure, Monotonic, Throttle, block_on, listen, start_logging, stop_requested, unix_us,
    };
    pub use crate::publications::{publications, published_confidence, timestamp};
    pub use crate::recording::{
        Column, Layout, Recording, RecordingError, Row, folded, truth, typical_period_us,
    };
    pub use crate::settings::{
        Cell, Document, Origin, Override, Section, SettingsError, Value, duration_text,
    };
    pub use crate::store::{Generations, StateFolder, snapshot};
    pub use crate::suggest::{did_you_mean, listed, quoted};
}
