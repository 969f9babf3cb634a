//! A folder for each kind of task, and the registry of them.

pub mod chain;
pub mod fusion;
pub mod peers;
