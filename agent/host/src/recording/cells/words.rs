//! The words that stand for no value, for yes, for no and for other states, and when two names are
//! the same. Live sensors follow these rules too.

use fogline_core::Reading;
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

const MISSING: [&str; 27] = [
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
    // As an Arduino prints a number that is too large.
    "ovf",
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
/// As in `Mum's (London)` or `heat/cool`.
const PUNCTUATION: &str = ".'’/()&+";
const MAX_WORD_BYTES: usize = 64;

pub(crate) fn is_among(text: &str, spellings: &[&str]) -> bool {
    spellings.iter().any(|spelling| text.eq_ignore_ascii_case(spelling))
}

/// Whether a text is empty, or says in a usual way that there is no value.
pub fn is_missing(text: &str) -> bool {
    !text.starts_with(|first: char| first.is_ascii_digit()) && is_among(text, &MISSING)
}

/// What a word such as `TRUE` or `off` says.
pub fn truth(text: &str) -> Option<bool> {
    if is_among(text, &TRUE) { Some(true) } else { is_among(text, &FALSE).then_some(false) }
}

/// The reading of a state such as `playing` or `Not home`, if the text can be one. Case does not
/// matter, nor which mark parts its words. Readings are stored, so the hash must never change.
pub fn word_reading(text: &str) -> Option<Reading> {
    let is_mark = |letter: char| matches!(letter, ' ' | '_' | '-');
    let is_word = text.len() <= MAX_WORD_BYTES
        && text.starts_with(char::is_alphabetic)
        && text.nfkc().all(|letter| {
            letter.is_alphanumeric() || is_mark(letter) || PUNCTUATION.contains(letter)
        });
    let hash = is_word.then(|| Sha256::digest(folded(&text.replace(is_mark, " "))))?;
    Some(Reading::of_word(u32::from_be_bytes(*hash.first_chunk()?)))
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
