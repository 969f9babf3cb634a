//! Escapes text that a spreadsheet would run as a formula.

use std::borrow::Cow;

const GUARD: char = '\'';

/// A plain number, such as -1, is safe. A text that looks guarded is guarded again, so that it reads back.
fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches(GUARD);
    bare.trim_start().starts_with(['=', '+', '-', '@']) && !bare.parse().is_ok_and(f64::is_finite)
}

/// Keeps a spreadsheet from taking a name for a formula.
pub(crate) fn as_text(name: &str) -> Cow<'_, str> {
    if needs_guard(name) { format!("{GUARD}{name}").into() } else { name.into() }
}

/// The name that [`as_text`] made this cell of.
pub(crate) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix(GUARD).filter(|name| needs_guard(name)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::{as_text, unguarded};

    #[test]
    fn a_formula_stays_text_and_a_number_stays_a_number() {
        assert_eq!(
            ["=1+1", " @SUM(A1)", "-inf", "-1", "+1", "a=b"].map(as_text),
            ["'=1+1", "' @SUM(A1)", "'-inf", "-1", "+1", "a=b"]
        );
    }

    #[test]
    fn every_name_reads_back() {
        for name in ["-5C", "'-5C", "''=1", "'-1", "'tis", "-1", "@home", "plain"] {
            assert_eq!(unguarded(&as_text(name)), name);
        }
    }
}
