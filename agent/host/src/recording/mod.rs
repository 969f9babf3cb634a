//! The one reader of recordings: tables of past readings and labels, streamed a row at a time.
//!
//! `bytes` makes text of a file, `formats` makes rows of text, `long` resamples a row for each
//! reading into a row for each slot, and `cells` says what a cell means. Whatever can be read in
//! two ways is settled by the `survey` of its column or by a [`Layout`], or else is refused.

mod bytes;
mod cells;
mod formats;
mod id;
mod layout;
mod long;
mod names;
mod row;
mod states;
mod survey;
mod table;
#[cfg(test)]
mod tests;
mod time_parts;

use std::fmt;
use std::path::{Path, PathBuf};

pub use self::cells::{folded, is_missing, split_unit, truth, word_reading};
use self::formats::Damage;
pub use self::formats::split_time_prefix;
pub use self::id::{is_device_id, parse_id};
pub use self::layout::{Layout, setting};
pub use self::long::typical_period_us;
pub use self::row::Row;
pub use self::table::{Column, Recording};
use crate::failure::Failure;

/// The most columns.
const MAX_COLUMNS: usize = 16_384;

/// What is wrong with a recording, and where.
#[derive(Clone, Debug, thiserror::Error)]
pub struct RecordingError {
    path: PathBuf,
    line: Option<u64>,
    cause: String,
    is_ambiguity: bool,
}

impl RecordingError {
    /// Whether a cell can be read in two ways, so that a setting would mend it.
    pub fn is_ambiguity(&self) -> bool {
        self.is_ambiguity
    }
}

impl fmt::Display for RecordingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, line, cause, .. } = self;
        match line {
            Some(line) => write!(f, "{}:{line}: {cause}", path.display()),
            None => write!(f, "{}: {cause}", path.display()),
        }
    }
}

/// An error from a part that does not know the file's name.
#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{cause}")]
struct ReadFault {
    line: Option<u64>,
    cause: String,
    /// `None` if the reader cannot go on.
    damage: Option<Damage>,
}

impl ReadFault {
    fn at(line: u64, cause: impl fmt::Display) -> Self {
        Self { line: Some(line), ..Self::of_file(cause) }
    }

    fn damaged(line: u64, cause: impl fmt::Display, damage: Damage) -> Self {
        Self { damage: Some(damage), ..Self::at(line, cause) }
    }

    fn of_file(cause: impl fmt::Display) -> Self {
        Self { cause: cause.to_string(), ..Self::default() }
    }

    /// The fault that [`bytes::Text`] wrapped in an I/O error, which knows its own line.
    fn inside(error: &std::io::Error) -> Option<Self> {
        error.get_ref()?.downcast_ref().cloned()
    }

    fn reading(line: u64, error: &std::io::Error) -> Self {
        Self::inside(error).unwrap_or_else(|| Self::at(line, format!("cannot read on: {error}")))
    }

    fn unreadable(error: std::io::Error) -> Self {
        Self::of_file(format!("cannot read it: {error}"))
    }

    fn in_file(self, path: &Path) -> RecordingError {
        let Self { line, cause, .. } = self;
        RecordingError { path: path.to_owned(), line, cause, is_ambiguity: false }
    }
}

impl From<RecordingError> for Failure {
    fn from(error: RecordingError) -> Self {
        Self::bad_input(error)
    }
}
