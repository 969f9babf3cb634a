//! A number with a unit after it, such as `21.5 °C` or `45%`. Units are never converted.

use fogline_host::recording::split_unit;

/// How many values in a row must have a unit before it is the sensor's for good.
const SETTLED_AFTER: u8 = 3;

/// The number and its unit, if the text is just those.
pub(super) fn split(text: &str) -> Option<(f64, &str)> {
    let (number, unit) = split_unit(text);
    Some((number.parse().ok()?, unit)).filter(|_| !unit.is_empty())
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
