//! What outlives a process: its state folder, files that survive a power cut, and the agent's own state.

mod folder;
mod generations;
mod keeper;

pub use folder::StateFolder;
pub use generations::Generations;
pub use keeper::{Keeper, snapshot};
