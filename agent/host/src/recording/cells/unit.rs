//! Units, after a number or in a row of their own.

use super::number::Number;
use super::words::is_among;

const MAX_UNIT_CHARS: usize = 12;
const SIGNS: [char; 9] = ['°', 'º', '%', '‰', 'µ', '²', '³', '℃', '℉'];
/// Units that no bracket or sign marks as such.
const UNITS: [&str; 58] = [
    "s", "sec", "seconds", "ms", "us", "min", "h", "utc", "ts", "rn", "c", "f", "k", "degc",
    "degf", "deg", "celsius", "rh", "percent", "pct", "ppm", "ppb", "lux", "lx", "pa", "hpa",
    "kpa", "bar", "mbar", "psi", "v", "mv", "volts", "a", "ma", "w", "kw", "wh", "kwh", "hz",
    "rpm", "db", "dba", "dbm", "m", "cm", "mm", "km", "g", "kg", "l", "count", "avg", "smp", "max",
    "tot", "unit", "units",
];

/// Whether a text by itself is plainly a unit.
pub(crate) fn is_unit(text: &str) -> bool {
    let is_marked = text.starts_with(['(', '[']) || text.contains(SIGNS) || text.contains('/');
    is_marked && !text.starts_with(|first: char| first.is_ascii_digit()) || is_among(text, &UNITS)
}

/// The number and the unit of a text such as `21,5 °C` or `3m3`. Any other text has the unit "".
pub fn split_unit(text: &str) -> (&str, &str) {
    let starts_unit = |c: char| {
        c.is_alphabetic() && !matches!(c, 'e' | 'E')
            || SIGNS.contains(&c)
            || "*/\u{fffd}".contains(c)
    };
    let Some(end) = text.find(starts_unit) else { return (text, "") };
    // An `e` is an exponent only before digits.
    let (number, unit) = text.split_at(text[..end].trim_end_matches(['e', 'E']).len());
    let is_code = number == number.trim_end() && is_hexadecimal(text, unit);
    if may_be_unit(unit) && !is_code && Number::parse(number.trim_end()).is_some() {
        (number.trim_end(), unit)
    } else {
        (text, "")
    }
}

fn may_be_unit(text: &str) -> bool {
    // In a message, a Latin-1 degree sign has become U+FFFD. One with no letter after it may have been a digit.
    let is_damaged =
        text.strip_prefix('\u{fffd}').is_some_and(|it| !it.starts_with(char::is_alphabetic));
    let is_allowed = |(place, c): (usize, char)| match c {
        '2' | '3' => text[..place].ends_with(['m', 's', '^']),
        _ => !c.is_ascii_digit() && !c.is_control() && !":=,;".contains(c),
    };
    !is_damaged && text.chars().count() <= MAX_UNIT_CHARS && text.char_indices().all(is_allowed)
}

/// Such as `0xFF` or `28ab`, and unlike `5A` or `40dB`.
fn is_hexadecimal(text: &str, unit: &str) -> bool {
    let is_within = |letters: &str| unit.len() > 1 && unit.chars().all(|c| letters.contains(c));
    text.starts_with("0x") || text.starts_with("0X") || is_within("abcdef") || is_within("ABCDEF")
}
