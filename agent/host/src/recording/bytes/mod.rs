//! From a path to UTF-8 text.

mod input;
mod text;
mod workbook;

pub(super) use self::input::{Cursor, RewindableInput};
pub(super) use self::text::{MAX_ROW_BYTES, Text};
pub(super) use self::workbook::sheet_as_csv;
