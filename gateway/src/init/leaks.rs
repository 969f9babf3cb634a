//! Finds the columns that are labels themselves, and would flatter a replay.

use std::collections::BTreeMap;

use fogline_engine::settings::Classes;
use fogline_host::wording::{listed, quoted};

use super::label::{LABEL_WORDS, QUESTION_WORDS};
use super::names::{has_word, without_domain, words};
use super::profile::ColumnProfile;

/// With fewer rows outside the commonest class, a sensor may well part the classes by chance.
const LEAST_TELLING_ROWS: usize = 20;
/// A column gives the label away if it leaves at most one in this many of a blind guess's mistakes.
const MISTAKES_LEFT: usize = 100;
/// A column with no more values than this may stand for the classes in any order.
const FEW_VALUES: usize = 20;

/// Why a column should be no feature, given the label's.
pub(super) fn objection(column: &ColumnProfile, label: &ColumnProfile) -> Option<String> {
    if is_label_of_another_place(column, label) {
        Some(format!("it looks like the label of another place than {}", quoted(&label.name)))
    } else {
        (column.has_states() && is_named_as_a_label(column, label) && gives_away(column, label))
            .then(|| "it is the label in other words".to_owned())
    }
}

/// A sensor may be that good, so it stays.
pub(super) fn warning<'a>(
    sensors: impl Iterator<Item = &'a ColumnProfile>,
    label: &ColumnProfile,
) -> Option<String> {
    let names = listed(sensors.filter(|it| gives_away(it, label)).map(|it| it.name.as_str()));
    (!names.is_empty()).then(|| {
        format!("the label can be told from each of these alone: {names}. Take out any that is derived from it, or that is not known at the time")
    })
}

/// As `class_name` is. A phone that is `home` whenever the room is occupied is still a sensor.
fn is_named_as_a_label(column: &ColumnProfile, label: &ColumnProfile) -> bool {
    let [own, labels] = [column, label].map(|it| without_domain(&it.name));
    has_word(own, &LABEL_WORDS)
        || has_word(own, &QUESTION_WORDS)
        || words(labels).iter().all(|word| words(own).contains(word))
}

/// As `lab_occupied` is beside `kitchen_occupied`, if it has the same values.
fn is_label_of_another_place(column: &ColumnProfile, label: &ColumnProfile) -> bool {
    let (own, labels) = (words(&column.name), words(&label.name));
    let is_question =
        |word: &&String| LABEL_WORDS.iter().chain(&QUESTION_WORDS).any(|it| it == word);
    let shares = |pick: fn(&[String]) -> Option<&String>| {
        pick(&own).filter(is_question).is_some_and(|it| Some(it) == pick(&labels))
    };
    let classes = |of: &ColumnProfile| {
        Some(Vec::from_iter(of.spellings.as_ref()?.keys().map(|it| Classes::plain_form(it))))
    };
    let has_its_classes = || {
        Some(classes(column)?.iter().all(|it| classes(label).is_some_and(|all| all.contains(it))))
    };
    own.len().min(labels.len()) > 1
        && (shares(<[_]>::first) || shares(<[_]>::last))
        && has_its_classes() == Some(true)
}

/// The commonest label of some rows, and how many have another.
fn guess(rows: &[(f32, u32)]) -> (u32, usize) {
    let mut counts = BTreeMap::<u32, usize>::new();
    rows.iter().for_each(|(_, label)| *counts.entry(*label).or_default() += 1);
    let (label, count) = counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default();
    (label, rows.len() - count)
}

/// Whether its few values, or a threshold between each two classes, tell nearly every label.
fn gives_away(column: &ColumnProfile, label: &ColumnProfile) -> bool {
    let pairs = column.sample.iter().zip(&label.sample);
    let mut rows =
        Vec::from_iter(pairs.filter_map(|(own, label)| Some((own.get()?, label.get()?.to_bits()))));
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let by_value = Vec::from_iter(rows.chunk_by(|a, b| a.0 == b.0).map(guess));
    let (mistakes, (_, blind_mistakes)) =
        (by_value.iter().map(|it| it.1).sum::<usize>(), guess(&rows));
    let runs = by_value.chunk_by(|a, b| a.0 == b.0).count();
    let classes = label.spellings.as_ref().map_or(0, BTreeMap::len);
    blind_mistakes >= LEAST_TELLING_ROWS
        && mistakes * MISTAKES_LEFT <= blind_mistakes
        && (by_value.len() <= FEW_VALUES || runs <= classes)
}
