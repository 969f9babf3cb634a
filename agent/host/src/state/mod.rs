//! What outlives a process: its state folder, and files that survive a power cut.

mod folder;
mod generations;
mod home;
mod lock;

pub use self::folder::StateFolder;
pub use self::generations::Generations;
pub use self::home::StateHome;
pub use self::lock::try_lock;
