//! What the text of one cell means.

pub(super) mod date;
pub(super) mod number;
pub(super) mod time;
pub(super) mod words;

/// Why a cell cannot be read. Each text goes on from the cell's own.
#[derive(Debug, PartialEq)]
pub(super) enum Complaint {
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
