//! Numbers with either decimal mark, and with or without marks between thousands.

use unicode_normalization::UnicodeNormalization;

/// Marks that are never decimal.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// A decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecimalMark {
    Point,
    Comma,
}

/// A number as Rust would write it, under each decimal mark that makes sense of it.
pub(crate) struct Number {
    with_point: Option<String>,
    with_comma: Option<String>,
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        // Japanese and Chinese input methods type wide digits.
        let narrow =
            text.contains(|c| matches!(c, '０'..='９')).then(|| String::from_iter(text.nfkc()));
        let text = narrow.as_deref().unwrap_or(text);
        let (with_point, with_comma) = (plain(text, '.', ','), plain(text, ',', '.'));
        (with_point.is_some() || with_comma.is_some()).then_some(Self { with_point, with_comma })
    }

    /// The only decimal mark that it can have been written with.
    pub fn proves(&self) -> Option<DecimalMark> {
        match (&self.with_point, &self.with_comma) {
            (Some(_), None) => Some(DecimalMark::Point),
            (None, Some(_)) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    pub fn is_ambiguous(&self) -> bool {
        self.proves().is_none() && self.with_point != self.with_comma
    }

    pub fn under(self, mark: DecimalMark) -> Option<String> {
        match mark {
            DecimalMark::Point => self.with_point,
            DecimalMark::Comma => self.with_comma,
        }
    }
}

/// Whether a number that Rust can parse could also be a whole one with a point after its thousands.
#[inline]
pub(crate) fn may_be_grouped(text: &str) -> bool {
    let [whole @ .., b'.', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] = text.as_bytes() else {
        return false;
    };
    let ([b'-' | b'+', digits @ ..] | digits) = whole;
    matches!(digits, [b'1'..=b'9', rest @ ..] if rest.len() <= 2)
}

fn plain(text: &str, decimal: char, group: char) -> Option<String> {
    let (sign, digits) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(digits) => ("-", digits),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    if !digits.starts_with(|first: char| first.is_ascii_digit() || first == decimal) {
        return None;
    }
    let (whole, tail) = digits.split_at(digits.find([decimal, 'e', 'E']).unwrap_or(digits.len()));
    let groups: Vec<_> = whole.split(|c| c == group || GROUP_MARKS.contains(&c)).collect();
    let is_grouped_in_threes = match &groups[..] {
        [first, rest @ ..] if !rest.is_empty() => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && rest.iter().all(|group| group.len() == 3)
        }
        _ => true,
    };
    let number = format!("{sign}{}{}", groups.concat(), tail.replacen(decimal, ".", 1));
    (is_grouped_in_threes && !tail.contains(group) && number.parse::<f64>().is_ok())
        .then_some(number)
}
