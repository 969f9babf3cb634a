//! One task's history, by subject.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::Reading;
use fogline_core::learn::Class;

use super::assumptions::Assumptions;
use super::class_names::ClassNames;
use super::decisions::SubjectDecisions;
use super::labels::{Mark, SubjectLabels};
use super::readings::{ReadingsRow, Recorder, SeriesName};
use crate::labels::Labelling;
use crate::settings::TaskShape;

/// Of labels that lie in the past: for a whole task, and the least and most for each subject.
const LABEL_RUNS: usize = 1 << 18;
const LABEL_RUNS_A_SUBJECT: (usize, usize) = (1 << 10, 1 << 14);
const DECISION_RUNS_A_SUBJECT: (usize, usize) = (128, 8_192);
/// The share of a task's cache that one run of decisions stands for.
const CACHE_BYTES_A_RUN: usize = 512;

/// How many records have a label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LabelCounts {
    /// Assumed or not.
    pub all: u64,
    pub assumed: u64,
}

impl LabelCounts {
    fn plus(self, subject: &SubjectHistory) -> Self {
        Self {
            all: self.all.saturating_add(subject.by_class.iter().sum()),
            assumed: self.assumed.saturating_add(subject.assumed),
        }
    }
}

/// A subject is a room, a site, a source, or `SOURCE/STAGE`. That of a plain task has no name.
#[derive(Default)]
pub(super) struct SubjectHistory {
    pub labels: SubjectLabels,
    pub decisions: SubjectDecisions,
    pub recorder: Recorder,
    /// The records with a label, by class, and how many of those are assumed.
    pub by_class: Vec<u64>,
    pub assumed: u64,
}

/// What follows from the task's present definition.
pub(super) struct Rules {
    /// The time that one record takes.
    pub record_us: u64,
    /// Whether records are points in time, and not slots.
    pub has_instants: bool,
    pub step_us: u64,
    pub classes: usize,
    pub most_label_runs: usize,
    pub most_decision_runs: usize,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            record_us: 1,
            has_instants: false,
            step_us: 1,
            classes: 0,
            most_label_runs: usize::MAX,
            most_decision_runs: usize::MAX,
        }
    }
}

impl Rules {
    /// How many records start within a time that has no gap.
    pub fn records_in(&self, during_us: &Range<u64>) -> u64 {
        let [first, end] = [during_us.start, during_us.end].map(|it| it.div_ceil(self.record_us));
        end.saturating_sub(first)
    }
}

/// Its times are those that classes are about, which a horizon moves. Only readings have their own.
#[derive(Default)]
pub struct TaskHistory {
    pub(super) rules: Rules,
    pub(super) names: ClassNames,
    pub(super) subjects: BTreeMap<String, SubjectHistory>,
    pub(super) assumptions: Assumptions,
    /// The records that had a label when they were forgotten.
    pub(super) earlier_labels: u64,
    /// Before this time, the store has only labelled readings.
    pub(super) kept_from_us: u64,
    /// Rows that are ready for the store.
    pub(crate) sealed: Vec<ReadingsRow>,
}

/// The source of a chain's stage, whose records the stage's labels are about.
pub(super) fn source_of(subject: &str) -> Option<&str> {
    subject.split_once('/').map(|(source, _)| source)
}

impl TaskHistory {
    /// Reads the history in the terms of a definition from now on.
    pub(crate) fn define(&mut self, shape: &TaskShape, labelling: &Labelling, cache_bytes: usize) {
        let each = |all: usize, (least, most)| (all / shape.subjects.len()).clamp(least, most);
        let decision_runs = each(cache_bytes / CACHE_BYTES_A_RUN, DECISION_RUNS_A_SUBJECT);
        self.rules = Rules {
            record_us: shape.record_us(),
            has_instants: shape.has_instants(),
            step_us: shape.step_us(),
            classes: shape.classes.len(),
            most_label_runs: each(LABEL_RUNS, LABEL_RUNS_A_SUBJECT).max(shape.kept_instants),
            most_decision_runs: decision_runs.max(shape.kept_instants),
        };
        self.names.define(&shape.classes, labelling);
        (0..shape.subjects.len()).for_each(|it| _ = self.subject_mut(shape.history_name(it)));
        self.assumptions.unlabelled = labelling.unlabelled;
        self.find_labelled_times();
        self.recount();
    }

    pub(super) fn subject_mut(&mut self, name: &str) -> &mut SubjectHistory {
        // Looked up twice, so that the name is copied only once.
        if !self.subjects.contains_key(name) {
            self.subjects.insert(name.to_owned(), SubjectHistory::default());
        }
        self.subjects.get_mut(name).expect("it has just been added")
    }

    /// Every subject that it has ever had, by name.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.subjects.keys().map(String::as_str)
    }

    /// Adds what one of a subject's series read. `series` is its number under the present definition.
    pub(crate) fn add_readings(
        &mut self,
        subject: &str,
        (series, name): (usize, impl FnOnce() -> SeriesName),
        during_us: Range<u64>,
        readings: &[Reading],
    ) {
        let unit_us = self.rules.record_us;
        let Some(SubjectHistory { recorder, .. }) = self.subjects.get_mut(subject) else { return };
        recorder.add((series, name), unit_us, during_us, readings);
        if recorder.is_full() {
            self.sealed.extend(recorder.seal(subject));
        }
    }

    /// Makes rows of all the readings so far.
    pub fn seal_readings(&mut self) {
        let rows = self.subjects.iter_mut().filter_map(|(name, it)| it.recorder.seal(name));
        self.sealed.extend(rows);
    }

    /// The readings that have not been handed to the journal, oldest first.
    pub(crate) fn unstored_readings(&self) -> impl Iterator<Item = ReadingsRow> {
        let open = self.subjects.iter().filter_map(|(name, it)| it.recorder.to_row(name));
        self.sealed.iter().cloned().chain(open)
    }

    pub fn label_counts(&self) -> LabelCounts {
        self.subjects
            .values()
            .fold(LabelCounts { all: self.earlier_labels, assumed: 0 }, LabelCounts::plus)
    }

    /// Of one subject with its stages, and only of the records that are still known.
    pub fn label_counts_of(&self, subject: &str) -> LabelCounts {
        let is_its = |name: &str| source_of(name).unwrap_or(name) == subject;
        let own = self.subjects.iter().filter(|(name, _)| is_its(name));
        own.fold(LabelCounts::default(), |sum, (_, history)| sum.plus(history))
    }

    /// Makes the count go on from a total that was reached before it had these records.
    pub(crate) fn count_from(&mut self, labels: u64) {
        self.earlier_labels = 0;
        self.earlier_labels = labels.saturating_sub(self.label_counts().all);
    }

    /// Adds to the counts, or takes away from them.
    pub(super) fn count(&mut self, subject: &str, mark: Mark, records: i64) {
        let classes = self.rules.classes;
        let SubjectHistory { by_class, assumed, .. } = self.subject_mut(subject);
        by_class.resize(classes, 0);
        let of_class = &mut by_class[mark.class.index()];
        *of_class = of_class.saturating_add_signed(records);
        *assumed = assumed.saturating_add_signed(if mark.is_assumed { records } else { 0 });
    }

    pub(super) fn recount(&mut self) {
        for name in Vec::from_iter(self.subjects.keys().cloned()) {
            let subject = self.subject_mut(&name);
            (subject.by_class, subject.assumed) = (Vec::new(), 0);
            for (during_us, mark) in Vec::from_iter(self.marks(&name, 0..u64::MAX)) {
                self.count(&name, mark, self.count_records(&name, during_us).cast_signed());
            }
        }
    }

    /// Has something forgotten, which changes no count of labels that users see.
    pub(super) fn forgetting(&mut self, forget: impl FnOnce(&mut Self)) {
        let before = self.label_counts().all;
        forget(self);
        self.recount();
        self.count_from(before);
    }

    /// The commonest label of a subject's records.
    pub(super) fn majority(subject: &SubjectHistory) -> Option<Class> {
        let counts = (0..=u8::MAX).zip(&subject.by_class).filter(|(_, count)| **count > 0);
        counts.max_by_key(|(_, count)| **count).map(|(class, _)| Class(class))
    }
}
