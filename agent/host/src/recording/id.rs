//! The id of a record, which must survive exactly.

use super::RecordingError;
use super::row::Row;
use super::table::Column;

/// The digits of an id. A spreadsheet's `1.2E+11` is none, since it has lost some.
pub fn parse_id(text: &str) -> Option<u64> {
    let text = text.trim();
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

impl Row<'_> {
    /// A cell as a record's id, unless it is missing.
    pub fn id(self, column: Column) -> Result<Option<u64>, RecordingError> {
        match parse_id(self.text(column)?) {
            None if !self.is_missing(column) => Err(self.error(
                column,
                format!(
                    "is not an id. Write a whole number from 0 to {}, with all its digits",
                    u64::MAX
                ),
            )),
            id => Ok(id),
        }
    }
}
