//! A number with a unit after it, such as `21.5 °C` or `45%`. Units are never converted.

const MAX_UNIT_CHARS: usize = 12;
/// How many values in a row must have a unit before it is the sensor's for good.
const SETTLED_AFTER: u8 = 3;

/// The number and its unit, if the text is just those.
pub(super) fn split(text: &str) -> Option<(f64, &str)> {
    let numeric = text.find(|c: char| !c.is_ascii_digit() && !"+-.eE".contains(c))?;
    let (number, rest) = text.split_at(text[..numeric].trim_end_matches(['e', 'E']).len());
    let unit = rest.trim_start();
    let is_attached = unit.len() == rest.len();
    (is_unit(unit) && !(is_attached && is_hexadecimal(text, unit)))
        .then_some((number.parse().ok()?, unit))
}

fn is_unit(text: &str) -> bool {
    // A degree sign in Latin-1 has become U+FFFD. One with no letter after it may have been a digit.
    let start = match text.strip_prefix(char::REPLACEMENT_CHARACTER) {
        Some(rest) => rest.starts_with(char::is_alphabetic),
        None => text.starts_with(|c: char| c.is_alphabetic() || "%‰°℃℉*/".contains(c)),
    };
    let is_power = |place| text[..place].ends_with(['m', 's', '^']);
    let is_allowed = |(place, c): (usize, char)| match c {
        '2' | '3' => is_power(place),
        _ => !c.is_ascii_digit() && !c.is_control() && !":=,;".contains(c),
    };
    start && text.chars().count() <= MAX_UNIT_CHARS && text.char_indices().all(is_allowed)
}

/// Such as `0xFF` or `28ab`, and unlike `5A` or `40dB`.
fn is_hexadecimal(text: &str, unit: &str) -> bool {
    let is_within = |letters: &str| unit.len() > 1 && unit.chars().all(|c| letters.contains(c));
    text.starts_with("0x") || text.starts_with("0X") || is_within("abcdef") || is_within("ABCDEF")
}

/// The unit that one sensor's values have, so that `900 mV` and `1.2 V` are never one series.
#[derive(Debug, Default)]
pub(crate) struct UsualUnit {
    unit: String,
    in_a_row: u8,
}

impl UsualUnit {
    /// Whether a value in this unit may be used. A damaged first value does not fix the unit.
    pub fn admits(&mut self, unit: &str) -> bool {
        if self.unit == unit {
            self.in_a_row = self.in_a_row.saturating_add(1);
            return true;
        }
        let is_first = self.in_a_row == 0;
        if self.in_a_row < SETTLED_AFTER {
            *self = Self { unit: unit.to_owned(), in_a_row: 1 };
        }
        is_first
    }
}
