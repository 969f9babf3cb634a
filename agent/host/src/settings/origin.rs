//! Where a setting was written, and the error that names that place.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use crate::failure::Failure;

/// Where a value was written: a file, perhaps with a line, or a flag.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Origin {
    #[serde(rename = "$source")]
    pub(super) source: Arc<str>,
    /// 0 for a flag or a whole file.
    #[serde(rename = "$line")]
    pub(super) line: usize,
}

impl Origin {
    pub(super) fn new(source: impl Display, line: usize) -> Self {
        Self { source: source.to_string().into(), line }
    }

    /// A path is relative to its file or, after a flag, to the working directory.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        let folder = Path::new(&*self.source).parent().filter(|_| self.line > 0);
        folder.unwrap_or(Path::new("")).join(path)
    }

    /// An error that begins with this place.
    pub fn error(&self, cause: impl Display) -> SettingsError {
        SettingsError(format!("{self}: {cause}"))
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.source),
            line => write!(f, "{}:{line}", self.source),
        }
    }
}

/// What is wrong with a file of settings, and where.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(String);

/// The field types of this module pass on errors that already have their place.
impl serde::de::Error for SettingsError {
    fn custom<T: Display>(message: T) -> Self {
        Self(message.to_string())
    }
}

impl From<SettingsError> for Failure {
    fn from(error: SettingsError) -> Self {
        Self::bad_input(error)
    }
}
