//! The words that stand for no value, for yes and for no, and when two names are the same.

use unicode_normalization::UnicodeNormalization;

const MISSING: [&str; 26] = [
    "",
    "nan",
    "na",
    "n/a",
    "n.a.",
    "<na>",
    "nat",
    "null",
    "\\n",
    "nil",
    "none",
    "missing",
    "undefined",
    "unavailable",
    "unknown",
    "?",
    "-",
    "--",
    "---",
    ".",
    "#n/a",
    "#div/0!",
    "#value!",
    "#ref!",
    "#num!",
    "#name?",
];
const TRUE: [&str; 8] = ["true", "on", "yes", "t", "y", "open", "wahr", "vrai"];
const FALSE: [&str; 8] = ["false", "off", "no", "f", "n", "closed", "falsch", "faux"];

pub(crate) fn is_among(text: &str, spellings: &[&str]) -> bool {
    spellings.iter().any(|spelling| text.eq_ignore_ascii_case(spelling))
}

pub(crate) fn is_missing(text: &str) -> bool {
    !text.starts_with(|first: char| first.is_ascii_digit()) && is_among(text, &MISSING)
}

/// What a word such as `TRUE` or `off` says.
pub fn truth(text: &str) -> Option<bool> {
    if is_among(text, &TRUE) { Some(true) } else { is_among(text, &FALSE).then_some(false) }
}

/// A name without what people do not see or mind: case, runs of spaces, and how accents are encoded.
pub fn folded(name: &str) -> String {
    let name = name.nfkc().collect::<String>().to_lowercase();
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A cell without its padding. Joined files leave byte-order marks, and power cuts leave nulls.
#[inline]
pub(crate) fn trimmed(cell: &str) -> &str {
    if let [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] = cell.as_bytes() {
        return cell;
    }
    let text = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}'));
    // The CSV parser sees no quote that follows padding.
    let unquoted = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    unquoted.filter(|_| !cell.starts_with('"')).map_or(text, str::trim)
}
