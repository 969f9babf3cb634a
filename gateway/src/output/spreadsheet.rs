//! Escapes text that a spreadsheet would run as a formula.

use std::borrow::Cow;

/// Keeps a spreadsheet from taking a name for a formula. A plain number, such as -1, is safe.
pub(crate) fn as_text(name: &str) -> Cow<'_, str> {
    let is_formula = name.trim_start().starts_with(['=', '+', '-', '@'])
        && !name.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{name}").into() } else { name.into() }
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn a_formula_stays_text_and_a_number_stays_a_number() {
        assert_eq!(
            ["=1+1", " @SUM(A1)", "-inf", "-1", "+1", "a=b"].map(as_text),
            ["'=1+1", "' @SUM(A1)", "'-inf", "-1", "+1", "a=b"]
        );
    }
}
