//! Which columns are sensors, and why the others are not.

use std::collections::HashSet;

use fogline_host::failure::Failure;
use fogline_host::settings::MAX_TEXT_BYTES;

use super::draft::LeftOut;
use super::leaks;
use super::names::{has_word, words};
use super::profile::{ColumnProfile, RecordingProfile};
use super::time::TIME_WORDS;

/// As the last word of a name.
const ID_WORDS: [&str; 7] = ["id", "uuid", "row", "rowid", "seq", "sequence", "serial"];
const ROWS_A_VALUE: u64 = 25;
const AN_ID: &str = "it is an id, and not a measurement";

/// The names of the features, and the rest but for the time and the label.
pub(super) fn choose(
    profile: &RecordingProfile,
    label: Option<&ColumnProfile>,
) -> Result<(Vec<String>, Vec<LeftOut>), Failure> {
    let (mut features, mut left_out) = (Vec::new(), Vec::new());
    let is_label = |column: &ColumnProfile| label.is_some_and(|label| label.name == column.name);
    let quantity = |column: &'_ ColumnProfile| Some(column.name.rsplit_once('/')?.1.to_owned());
    let varying =
        HashSet::<_>::from_iter(profile.columns.iter().filter(|it| it.varies).filter_map(quantity));
    for column in profile.columns.iter().filter(|column| !column.is_time && !is_label(column)) {
        // Leaving it out would hide that one flag makes it a sensor.
        if let Some(error) = column.first_ambiguity.as_ref().filter(|_| column.texts == 0) {
            return Err(error.clone().into());
        }
        let is_a_label = |label| leaks::objection(column, label).map(|reason| (reason, true));
        // What varies on another device is a sensor, though this one's has been steady.
        let may_vary = column.varies || quantity(column).is_some_and(|it| varying.contains(&it));
        // Such as a car's tyre, which a radio heard in passing.
        let is_passing = quantity(column).is_some()
            && (1..profile.rows / ROWS_A_VALUE).contains(&(column.numbers + column.texts));
        let is_rare = is_passing.then(|| ("it has hardly any values".to_owned(), false));
        match is_rare.or_else(|| objection(column, may_vary)).or_else(|| label.and_then(is_a_label))
        {
            Some((reason, is_surprising)) => {
                left_out.push(LeftOut { column: column.name.clone(), reason, is_surprising })
            }
            None => features.push(column.name.clone()),
        }
    }
    if features.is_empty() {
        let reasons: String =
            left_out.iter().take(5).map(|column| format!("\n  {column}")).collect();
        return Err(Failure::BadInput(format!(
            "no column besides the label has readings that vary{reasons}"
        )));
    }
    Ok((features, left_out))
}

fn is_id(name: &str) -> bool {
    words(name).last().is_some_and(|word| ID_WORDS.contains(&&**word))
}

/// Why a column is no feature, and whether that may surprise the user.
fn objection(column: &ColumnProfile, may_vary: bool) -> Option<(String, bool)> {
    let is_in_most_rows = |count: u64| count > 1 && count * 20 >= (column.numbers - 1) * 19;
    let plain = |reason: &str| Some((reason.to_owned(), false));
    match column {
        ColumnProfile { name, .. } if name.is_empty() => plain("it has no name"),
        ColumnProfile { name, .. } if name.len() > MAX_TEXT_BYTES => {
            Some((format!("its name is longer than {MAX_TEXT_BYTES} bytes"), true))
        }
        ColumnProfile { unreachable: Some(cause), .. } => Some((cause.clone(), true)),
        ColumnProfile { name, .. } if is_id(name) && column.has_states() => plain(AN_ID),
        _ if column.has_states() => None,
        ColumnProfile { first_text: Some(error), numbers, texts, .. } if numbers > texts => {
            Some((error.to_string(), true))
        }
        ColumnProfile { spellings: Some(spellings), texts: 1.., .. } if spellings.len() == 1 => {
            plain("it never changes")
        }
        ColumnProfile { texts: 1.., .. } => plain("it has text that is not a few recurring states"),
        ColumnProfile { numbers: 0, .. } => plain("it has no values"),
        _ if !may_vary => plain("it never changes"),
        ColumnProfile { name, .. } if is_id(name) => plain(AN_ID),
        ColumnProfile { has_fractions: false, .. } if is_in_most_rows(column.rises_by_one) => {
            plain("it counts the rows")
        }
        ColumnProfile { name, .. }
            if has_word(name, &TIME_WORDS) && is_in_most_rows(column.rises) =>
        {
            plain("it is another clock")
        }
        _ => None,
    }
}
