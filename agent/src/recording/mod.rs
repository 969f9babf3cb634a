//! The one reader of recordings: tables of past readings and labels, streamed a row at a time.

mod cell;
mod id;
mod source;
mod table;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;

pub(crate) use id::parse_id;
pub use table::{Column, Recording, Row};

/// What is wrong with a recording, and where.
#[derive(Clone, Debug, thiserror::Error)]
pub struct RecordingError {
    path: PathBuf,
    line: Option<u64>,
    cause: String,
}

impl fmt::Display for RecordingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, line, cause } = self;
        match line {
            Some(line) => write!(f, "{}:{line}: {cause}", path.display()),
            None => write!(f, "{}: {cause}", path.display()),
        }
    }
}
