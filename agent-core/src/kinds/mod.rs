//! A folder for each kind of task, with a device's half of it. `role` and `sites` are the registry.

#[cfg(feature = "heap")]
pub mod chain;
mod features;
pub mod fusion;
pub mod peers;
mod role;
mod sites;

pub use self::role::{KindRole, Role};
pub(crate) use self::sites::Sites;
