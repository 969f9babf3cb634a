//! The labels in force, after every stored correction and withdrawal has been applied.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_engine::batch::LabelRow;
use fogline_engine::labels::{Claim, Mark, MarkRuns, Outcome};

use super::parts::IdLabels;

/// The labels of one task. Keys are microseconds, so they stay valid if the period changes.
#[derive(Default)]
pub(super) struct EffectiveLabels {
    /// Every class that has been named, since the task's own may have changed.
    classes: Vec<String>,
    /// Labels that name no subject.
    common: MarkRuns,
    /// By subject: the common labels, and those that name it.
    named: BTreeMap<String, MarkRuns>,
    pub parts: IdLabels,
}

/// A class, and whether it is only assumed.
pub(super) type EffectiveLabel<'a> = (&'a str, bool);

impl EffectiveLabels {
    /// Applies a stored row, clipped to `within_us`. Rows must come in their stored order.
    pub fn add(&mut self, row: &LabelRow, within_us: &Range<u64>) {
        let Range { start, end } = row.during_us();
        let keys = Key(start.max(within_us.start))..Key(end.min(within_us.end));
        if keys.is_empty() && row.id().is_none()
            || matches!(row.outcome, Outcome::Unknown | Outcome::Refused)
        {
            return;
        }
        let class = row.class.as_deref().map(|name| self.number(name));
        if class == Some(None) {
            return;
        }
        let claim = Claim { action: row.action, class: class.flatten(), looks_ahead: true };
        if let Some(id) = row.id() {
            return self.parts.add_claim(row.sites.first().cloned(), id, row.unix_us, claim);
        }
        let begun_us = (row.unix_us / row.key_us + 1).saturating_mul(row.key_us);
        let split = Key(begun_us).clamp(keys.start, keys.end);
        let apply = |runs: &mut MarkRuns| {
            runs.amend(keys.start..split, |_, mark| {
                mark.take_untrained(Mark::MOST_TRAININGS);
                mark.settle(claim, Mark::MOST_TRAININGS).0
            });
            runs.reserve(split..keys.end, claim, usize::MAX);
        };
        for name in &row.sites {
            let start =
                || if is_of_stage(name) { MarkRuns::default() } else { self.common.clone() };
            apply(self.named.entry(name.clone()).or_insert_with(start));
        }
        if row.sites.is_empty() {
            let wholes = self.named.iter_mut().filter(|(name, _)| !is_of_stage(name));
            wholes.map(|(_, runs)| runs).chain([&mut self.common]).for_each(apply);
        }
    }

    /// `None` past the 256th class.
    fn number(&mut self, name: &str) -> Option<Class> {
        let known = self.classes.iter().position(|known| known == name);
        let class = Class(known.unwrap_or(self.classes.len()).try_into().ok()?);
        self.classes.extend(known.is_none().then(|| name.to_owned()));
        Some(class)
    }

    /// Lists a subject in `intervals`, even if no label names it.
    pub fn include(&mut self, name: &str) {
        if !self.named.contains_key(name) {
            self.named.insert(name.to_owned(), self.common.clone());
        }
    }

    fn label_of(&self, mark: Mark) -> Option<EffectiveLabel<'_>> {
        Some((&self.classes[mark.class()?.index()], mark.is_assumed()))
    }

    /// Of a record's time, or of the part with this id.
    pub fn at(&self, by: Option<&str>, key: u64, unix_us: u64) -> Option<EffectiveLabel<'_>> {
        let runs = by.and_then(|by| self.named.get(by)).unwrap_or(&self.common);
        self.label_of(self.parts.amend(by, key, unix_us, runs.get(Key(unix_us))))
    }

    /// Sorted by subject and time. Adjacent intervals with the same label are merged.
    pub fn intervals(
        &self,
    ) -> impl Iterator<Item = (Option<&str>, Range<u64>, EffectiveLabel<'_>)> {
        let named = self.named.iter().map(|(name, runs)| (Some(name.as_str()), runs));
        named.chain(self.named.is_empty().then_some((None, &self.common))).flat_map(|(by, runs)| {
            let marks = runs.within(Key(0)..Key(u64::MAX));
            let mut parts =
                marks.filter_map(|(keys, mark)| Some((keys, self.label_of(mark)?))).peekable();
            std::iter::from_fn(move || {
                let (Range { start, mut end }, label) = parts.next()?;
                while let Some((more, _)) = parts.next_if(|it| (it.0.start, it.1) == (end, label)) {
                    end = more.end;
                }
                Some((by, start.0..end.0, label))
            })
        })
    }
}

fn is_of_stage(name: &str) -> bool {
    name.contains('/')
}
