//! The keys of any task that say where its labels come from.

use std::path::PathBuf;

use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_host::settings::{Checked, DurationUs, Field, FilePath, Table, Text, duration_text};
use fogline_host::wording::quoted;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::IgnoredAny;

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

#[derive(Deserialize)]
pub struct LabellingTable {
    unlabelled: Field<UnlabelledTable>,
    labels_from: Field<FilePath>,
    /// Parsed later, since its keys depend on the task.
    teacher: Field<IgnoredAny>,
}

#[derive(Deserialize)]
struct UnlabelledTable {
    class: Field<Text>,
    after: Field<DurationUs>,
}

impl LabellingTable {
    pub fn read(&self, teacher: Table<'_>, shape: &TaskShape, zone: &str) -> Checked<Labelling> {
        let zone = TimeZone::get(zone).unwrap_or(TimeZone::UTC);
        let unlabelled = self.unlabelled.try_map(|table| Unlabelled::read(table, shape))?;
        let positive = positive_class(&shape.classes, unlabelled);
        Ok(Labelling {
            unlabelled,
            teacher: self.teacher.try_map(|_| Teacher::read(teacher, shape, positive, &zone))?,
            log: self.labels_from.value(),
        })
    }
}

impl Labelling {
    /// Whether restored settings are of a task with this many classes.
    pub fn fits(&self, classes: usize) -> bool {
        self.unlabelled.is_none_or(|unlabelled| unlabelled.class.index() < classes)
    }
}

impl Unlabelled {
    /// How long a task's records must be kept for it. Reading it whole reports any fault.
    pub fn after_us_in(task: &Table<'_>) -> Option<u64> {
        let table: UnlabelledTable = task.child("unlabelled").take().ok()?;
        table.after.within(0..=YEAR_US).ok()?
    }

    fn read(table: &UnlabelledTable, shape: &TaskShape) -> Checked<Self> {
        let example = quoted(shape.classes.name(Class(0)));
        let class = shape.classes.named_by(table.class.require(&example)?)?;
        let after = table.after.require("\"2h\"")?;
        let after_us = after.within(1_000..=YEAR_US)?;
        match shape.label_reach_us.filter(|reach_us| after_us >= *reach_us) {
            Some(reach_us) => Err(after.error(format!(
                "records are kept for {}, so they would be gone by then. Shorten `after`, or raise `label_window`",
                duration_text(reach_us)
            ))),
            None => Ok(Self { class, after_us }),
        }
    }
}

/// Of two classes, the one that is not the usual state.
pub fn positive_class(classes: &Classes, unlabelled: Option<Unlabelled>) -> Option<Class> {
    let positive = unlabelled.map(|usual| Class(usual.class.0 ^ 1)).or_else(|| classes.find("1"));
    positive.filter(|_| classes.len() == 2)
}
