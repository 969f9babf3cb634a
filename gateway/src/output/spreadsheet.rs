//! Text for a spreadsheet.

use std::borrow::Cow;

/// Keeps a spreadsheet from taking a name for a formula. A plain number, such as -1, is safe.
pub(crate) fn as_text(name: &str) -> Cow<'_, str> {
    let is_formula = name.trim_start().starts_with(['=', '+', '-', '@'])
        && !name.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{name}").into() } else { name.into() }
}
