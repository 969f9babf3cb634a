//! Peers tasks: each site has its own yes/no question, and decides it on its own device.
//!
//! The gateway works out who listens to whom, passes labels on, and keeps the history.

mod engine;
mod neighbourhood;
mod roles;
mod settings;
mod view;

pub(crate) use self::engine::{PeersCarryover, PeersEngine};
pub use self::neighbourhood::Neighbourhoods;
pub use self::settings::PeersSettings;
pub use self::view::Weights;
pub(crate) use self::view::{LiveDetection, PeersView};
