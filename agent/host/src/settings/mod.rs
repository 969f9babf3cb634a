//! Reads deployments and device files, with errors that give the file, the line and the way out.

mod document;
mod secret;
mod table;
mod value;

pub use self::document::{Document, Origin, Override, SettingsError};
pub use self::secret::{Secret, SecretSource};
pub use self::table::CellType;
pub use self::value::{MAX_TEXT_BYTES, Section, Value, duration_text};
