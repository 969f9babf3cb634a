//! Units, after a number or in a row of their own.

use super::number::Number;
use super::words::is_among;

const MAX_UNIT_BYTES: usize = 16;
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
pub(crate) fn split_unit(text: &str) -> (&str, &str) {
    // An `e` is an exponent.
    let starts_unit = |c: char| c.is_alphabetic() && !matches!(c, 'e' | 'E') || SIGNS.contains(&c);
    let (number, unit) = text.split_at(text.find(starts_unit).unwrap_or(text.len()));
    let has_unit = (1..=MAX_UNIT_BYTES).contains(&unit.len())
        && !unit.chars().rev().skip(1).any(|letter| letter.is_ascii_digit())
        && Number::parse(number.trim_end()).is_some();
    if has_unit { (number.trim_end(), unit) } else { (text, "") }
}
