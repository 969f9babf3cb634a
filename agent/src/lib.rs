//! The Fogline agent: it runs one device's sites on Linux, and joins them to the gateway over MQTT.
//!
//! This library exists for the `fogline-agent` and `fogline-gateway` programs, and has no stable
//! interface. To put a device in a program of your own, use `fogline-core`.

mod bridge;
mod chain;
mod cli;
mod device_file;
mod driver;
mod equipment;
mod events;
mod inputs;
mod link;
mod models;
mod onnx;
mod process;
mod publications;
mod recording;
mod settings;
mod store;
mod suggest;
mod workshop;

#[doc(hidden)]
pub use cli::main;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::inputs::fuzzing::{decode_all, pieces};
    pub use crate::link::fuzzing::frames;
}
#[cfg(feature = "testing")]
#[doc(hidden)]
pub use onnx::testing;

/// What the gateway shares with the agent. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::bridge::misfit;
    pub use crate::chain::{
        Bench, Captured, Crew, FeedSettings, Order, Post, Programs, Report, Stage, Station, Work,
    };
    pub use crate::device_file::DeviceFile;
    pub use crate::driver::{Identity, drive, new_device};
    pub use crate::equipment::Equipment;
    pub use crate::events::{PublicEvent, WaitingEvents};
    pub use crate::link::{
        BrokerAddress, CertificateFiles, Connection, Credentials, Frame, Frames, Incoming,
        MAX_PACKET_BYTES, Node, PemFile, Prompt, Session, Traffic, Will, tls_provider,
        write_packet,
    };
    pub use crate::models::{Models, NoShelf, describe_model};
    pub use crate::onnx::{Classifier, Network, OnnxError};
    pub use crate::process::{
        Failure, Monotonic, Reference, Supervisor, Throttle, block_on, listen, start_logging,
        stop_requested, unix_us,
    };
    pub use crate::publications::{publications, published_confidence, timestamp};
    pub use crate::recording::{
        Column, Layout, Recording, RecordingError, Row, folded, truth, typical_period_us,
    };
    pub use crate::settings::{
        Cell, Document, MAX_TEXT_BYTES, Origin, Override, Secret, SecretSource, Section,
        SettingsError, Value, duration_text,
    };
    pub use crate::store::{Generations, StateFolder, snapshot};
    pub use crate::suggest::{did_you_mean, listed, quoted};
    pub use crate::workshop::{Workshop, host_device};
}
