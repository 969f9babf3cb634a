//! Which column has the true classes, and what they are.

use std::collections::BTreeMap;

use fogline_engine::settings::Classes;
use fogline_host::failure::Failure;
use fogline_host::recording::{Recording, folded, truth};
use fogline_host::settings::MAX_TEXT_BYTES;
use fogline_host::wording::{listed, quoted};

use super::draft::LabelGuess;
use super::names::has_word;
use super::profile::{ColumnProfile, RecordingProfile};

pub(super) const LABEL_WORDS: [&str; 7] =
    ["label", "labels", "class", "target", "truth", "outcome", "category"];
/// What is often asked for, and sometimes sensed.
pub(super) const QUESTION_WORDS: [&str; 9] =
    ["occupancy", "occupied", "activity", "fault", "failure", "anomaly", "state", "status", "y"];
/// A column with more values than this is taken for the label only if its name says so.
const FEW_CLASSES: usize = 20;

pub(super) fn choose(
    profile: &RecordingProfile,
    first: &Recording,
    named: Option<&str>,
) -> Result<LabelGuess, Failure> {
    let Some(name) = named else { return guess(profile, first.is_in_written_order()) };
    let refuse = |cause| Failure::BadInput(format!("--label is {}, {cause}", quoted(name)));
    let column = &profile.columns[first.column(name).map_err(refuse)?.index()];
    let classes = classes_of(column).map_err(refuse)?;
    Ok(LabelGuess { column: column.name.clone(), guessed_from: None, classes })
}

fn guess(profile: &RecordingProfile, is_in_written_order: bool) -> Result<LabelGuess, Failure> {
    let candidates: Vec<_> = profile
        .columns
        .iter()
        .filter_map(|column| Some((column, classes_of(column).ok()?)))
        .collect();
    let few: Vec<_> = candidates
        .iter()
        .filter(|(column, classes)| {
            !column.has_fractions
                && classes.len() <= FEW_CLASSES
                && classes.len() as u64 * 2 <= profile.rows
        })
        .collect();
    let by_name =
        candidates.iter().rfind(|(column, _)| has_word(&column.name, &LABEL_WORDS)).or_else(|| {
            few.iter().copied().rfind(|(column, _)| has_word(&column.name, &QUESTION_WORDS))
        });
    let last = profile.columns.last().filter(|_| is_in_written_order).map(|column| &column.name);
    let by_place = few.iter().copied().find(|(column, _)| Some(&column.name) == last);
    let guessed =
        by_name.zip(Some("its name")).or(by_place.zip(Some("its being last, with few values")));
    let ((column, classes), clue) = guessed.ok_or_else(|| {
        let choices = match &few[..] {
            [] => listed(
                profile.columns.iter().filter(|it| !it.is_time).map(|column| column.name.as_str()),
            ),
            few => listed(few.iter().map(|(column, _)| column.name.as_str())),
        };
        Failure::BadInput(format!(
            "no column is plainly the label. Name it with --label, from {choices}"
        ))
    })?;
    Ok(LabelGuess {
        column: column.name.clone(),
        guessed_from: Some(clue),
        classes: classes.clone(),
    })
}

/// A slip of the hand becomes a class like any other, and only its rarity shows it.
pub(super) fn warning(label: &LabelGuess) -> Option<String> {
    let most_rows = label.classes.iter().map(|(_, rows)| *rows).max()?;
    let is_rare = |rows: u64| rows <= 2 && rows * 10 <= most_rows;
    let rare = label.classes.iter().filter(|(_, rows)| is_rare(*rows));
    let rare = listed(rare.map(|(class, _)| class.as_str()));
    (!rare.is_empty())
        .then(|| format!("these classes have only a row or two, and may be misspelt: {rare}"))
}

/// Each in its commonest spelling. The error goes on from the column's name.
fn classes_of(column: &ColumnProfile) -> Result<Vec<(String, u64)>, String> {
    if column.is_time || !(1..=MAX_TEXT_BYTES).contains(&column.name.len()) {
        return Err(format!("which is the time, or is not a name of 1 to {MAX_TEXT_BYTES} bytes"));
    }
    if let Some(cause) = &column.unreachable {
        return Err(format!("but {cause}"));
    }
    let too_many = || {
        let most = Classes::MAX;
        format!(
            "which has more than {most} different values, or one of over {MAX_TEXT_BYTES} bytes. A label is one of a few classes"
        )
    };
    let spellings = column.spellings.as_ref().ok_or_else(too_many)?;
    let is_none = |text: &str| folded(text) == "none";
    // Beside other words `none` is a class, and beside numbers it is Python's missing value.
    let has_words = spellings
        .keys()
        .any(|text| !is_none(text) && text.parse::<f64>().is_err() && truth(text).is_none());
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (text, rows) in spellings.iter().filter(|(text, _)| has_words || !is_none(text)) {
        alike.entry(Classes::plain_form(text)).or_default().push((*rows, text));
    }
    let commonest = |spellings: Vec<(u64, &String)>| {
        let text = spellings.iter().max()?.1;
        // One missing label makes pandas write all the others like 1.0.
        let is_whole = text.ends_with(".0") && text.parse::<f32>().is_ok();
        Some((
            if is_whole { Classes::plain_form(text) } else { text.clone() },
            spellings.iter().map(|(rows, _)| rows).sum(),
        ))
    };
    let mut classes: Vec<_> = alike.into_values().filter_map(commonest).collect();
    let number = |text: &str| text.parse().unwrap_or(f64::INFINITY);
    classes.sort_by(|(a, _), (b, _)| number(a).total_cmp(&number(b)));
    match &classes[..] {
        [] => Err("which has no values".to_owned()),
        [(only, _)] => Err(format!(
            "which is {} in every row. It takes two classes to learn anything",
            quoted(only)
        )),
        _ if classes.len() > Classes::MAX => Err(too_many()),
        _ => Ok(classes),
    }
}
