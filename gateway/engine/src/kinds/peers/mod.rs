//! Peers tasks: each site has its own yes/no question, and decides it on its own device.
//!
//! The gateway works out who listens to whom, passes labels on, and keeps the history.

mod engine;
mod kind;
mod neighbourhood;
mod relearning;
mod roles;
mod settings;
mod stored;
mod view;

pub(super) use self::kind::KIND;
pub use self::neighbourhood::Neighbourhoods;
pub use self::settings::PeersSettings;
pub use self::view::{PeersView, Weights};
