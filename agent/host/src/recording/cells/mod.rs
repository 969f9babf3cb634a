//! What the text of one cell means.

mod date;
mod number;
mod time;
mod words;

pub(super) use self::date::{DateOrder, Written, is_time_of_day};
pub(super) use self::number::{DecimalMark, Number, may_be_grouped};
pub(super) use self::time::{TimeContext, TimeUnit, not_a_time};
pub use self::words::{folded, is_missing, truth, word_reading};
pub(super) use self::words::{is_among, trimmed};

/// Why a cell cannot be read. Each message follows the cell's quoted text.
#[derive(Debug, PartialEq)]
pub(super) enum CellError {
    Wrong(String),
    /// It names the setting that resolves it.
    Ambiguous(String),
}

/// Whether a cell is a number, a boolean, a date or a time, in any way of writing them.
pub(super) fn is_value(text: &str) -> bool {
    text.parse().is_ok_and(f64::is_finite)
        || number::Number::parse(text).is_some()
        || words::truth(text).is_some() && text.len() > 1
        || date::Written::parse(text).is_some()
        || date::is_time_of_day(text)
}
