//! The keys of any task that say where its labels come from.

use std::path::PathBuf;

use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_host::settings::{Section, SettingsError, Value, duration_text};
use fogline_host::wording::quoted;
use jiff::tz::TimeZone;

use super::teacher::Teacher;
use crate::settings::{Classes, TaskShape};

const YEAR_US: u64 = 365 * 86_400 * SECOND_US;

#[derive(Clone, Debug, Default)]
pub struct Labelling {
    pub unlabelled: Option<Unlabelled>,
    /// The file to watch.
    pub log: Option<PathBuf>,
    pub teacher: Option<Teacher>,
}

/// The class of a record that has had no label for some time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unlabelled {
    pub class: Class,
    pub after_us: u64,
}

impl Labelling {
    pub const KEYS: [&str; 3] = ["unlabelled", "labels_from", "teacher"];

    pub fn read(task: &Section<'_>, shape: &TaskShape, zone: &str) -> Result<Self, SettingsError> {
        let zone = TimeZone::get(zone).unwrap_or(TimeZone::UTC);
        let unlabelled = task.or("unlabelled", None, |it| Unlabelled::read(it, shape).map(Some))?;
        let positive = positive_class(&shape.classes, unlabelled);
        Ok(Self {
            unlabelled,
            teacher: task
                .or("teacher", None, |it| Teacher::read(it, shape, positive, &zone).map(Some))?,
            log: task.get("labels_from").map(Value::path).transpose()?,
        })
    }

    /// Whether restored settings are of a task with this many classes.
    pub fn fits(&self, classes: usize) -> bool {
        self.unlabelled.is_none_or(|unlabelled| unlabelled.class.index() < classes)
    }
}

impl Unlabelled {
    /// How long a task's records must be kept for it. Reading it whole reports any fault.
    pub fn after_us_in(task: &Section<'_>) -> Option<u64> {
        task.get("unlabelled")?.any_section().ok()?.get("after")?.duration_us(0..=YEAR_US).ok()
    }

    fn read(value: &Value, shape: &TaskShape) -> Result<Self, SettingsError> {
        let table = value.section(&["class", "after"])?;
        let example = quoted(shape.classes.name(Class(0)));
        let class = read_class(table.require("class", &example)?, &shape.classes)?;
        let after = table.require("after", "\"2h\"")?;
        let after_us = after.duration_us(1_000..=YEAR_US)?;
        match shape.label_reach_us.filter(|reach_us| after_us >= *reach_us) {
            Some(reach_us) => Err(after.error(format!(
                "records are kept for {}, so they would be gone by then. Shorten `after`, or raise `label_window`",
                duration_text(reach_us)
            ))),
            None => Ok(Self { class, after_us }),
        }
    }
}

pub(super) fn read_class(value: &Value, classes: &Classes) -> Result<Class, SettingsError> {
    let text = value.text()?;
    classes
        .find(&text)
        .ok_or_else(|| value.error(format!("{} {}", quoted(&text), classes.complaint(&text))))
}

/// Of two classes, the one that is not the usual state.
pub fn positive_class(classes: &Classes, unlabelled: Option<Unlabelled>) -> Option<Class> {
    let positive = unlabelled.map(|usual| Class(usual.class.0 ^ 1)).or_else(|| classes.find("1"));
    positive.filter(|_| classes.len() == 2)
}
