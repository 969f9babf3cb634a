//! From a path to UTF-8 text.

mod input;
mod text;

pub(super) use input::{Cursor, Input};
pub(super) use text::{MAX_ROW_BYTES, Text};
