//! The keys of any task that say where its labels come from.

use std::path::PathBuf;

use fogline_core::learn::Class;
use fogline_core::stored;
use fogline_core::time::SECOND_US;
use fogline_host::settings::{Section, SettingsError, Value, duration_text};
use fogline_host::wording::quoted;
use jiff::tz::TimeZone;

use super::teacher::Teacher;
use crate::settings::Classes;
use crate::task::{Kind, TaskPlan};

const YEAR_US: u64 = 365 * 86_400 * SECOND_US;

#[derive(Clone, Debug, Default)]
pub struct Labelling {
    pub unlabelled: Option<Unlabelled>,
    /// The file to watch.
    pub log: Option<PathBuf>,
    pub teacher: Option<Teacher>,
}

// The labels that a log or a teacher gives are stored like any other, so recovery needs neither,
// and a task is the same task without them.
stored!(Labelling { unlabelled });

/// The class of a record that has had no label for some time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unlabelled {
    pub class: Class,
    pub after_us: u64,
}

stored!(Unlabelled { class, after_us });

impl Labelling {
    pub const KEYS: [&str; 3] = ["unlabelled", "labels_from", "teacher"];

    /// Gives a plan its settings. A teacher's classes depend on `unlabelled`.
    pub fn read_into(
        plan: &mut TaskPlan,
        task: &Section<'_>,
        zone: &str,
    ) -> Result<(), SettingsError> {
        let zone = TimeZone::get(zone).unwrap_or(TimeZone::UTC);
        plan.labelling.unlabelled =
            task.or("unlabelled", None, |it| Unlabelled::read(it, plan).map(Some))?;
        plan.labelling.teacher =
            task.or("teacher", None, |it| Teacher::read(it, plan, &zone).map(Some))?;
        plan.labelling.log = task.get("labels_from").map(Value::path).transpose()?;
        Ok(())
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

    fn read(value: &Value, plan: &TaskPlan) -> Result<Self, SettingsError> {
        let table = value.section(&["class", "after"])?;
        let example = quoted(plan.classes().name(Class(0)));
        let class = read_class(table.require("class", &example)?, plan.classes())?;
        let after = table.require("after", "\"2h\"")?;
        let after_us = after.duration_us(1_000..=YEAR_US)?;
        match plan.label_reach_us().filter(|reach_us| after_us >= *reach_us) {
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

impl TaskPlan {
    /// How long a record is kept for its label. A chain counts items, whose pace is not known.
    pub fn label_reach_us(&self) -> Option<u64> {
        let window = match &self.kind {
            Kind::Fusion(_) if self.has_ids() => return None,
            Kind::Fusion(settings) => settings.label_window,
            Kind::Peers(settings) => settings.label_window,
            Kind::Chain(_) => return None,
        };
        Some(u64::from(window).saturating_mul(self.schedule.period_us))
    }

    /// The class of an interval that names none: of two, the one that is not the usual state.
    pub fn positive_class(&self) -> Option<Class> {
        let classes = self.classes();
        let usual = self.labelling.unlabelled.map(|unlabelled| unlabelled.class);
        let positive = usual.map(|usual| Class(usual.0 ^ 1)).or_else(|| classes.find("1"));
        positive.filter(|_| classes.len() == 2)
    }
}
