//! What commands need to write files safely.

mod file;
mod spreadsheet;

pub(crate) use self::file::OutputFile;
pub(crate) use self::spreadsheet::as_text;
