//! From a path to UTF-8 text.

mod input;
mod text;

pub(super) use self::input::{Cursor, RewindableInput};
pub(super) use self::text::{MAX_ROW_BYTES, Text};
