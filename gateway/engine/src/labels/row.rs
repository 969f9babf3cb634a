//! A label as it is stored.

use std::ops::Range;

use fogline_core::Key;

use super::{Action, Outcome};

#[derive(Clone, Debug)]
pub struct LabelRow {
    pub task: String,
    /// When it came.
    pub unix_us: u64,
    /// The sites that it is for, where those decide for themselves. None stand for all.
    pub sites: Vec<String>,
    pub keys: Range<Key>,
    /// The time from one key to the next, or 0 if they are ids.
    pub key_us: u64,
    /// The time of the record that had its id, if there was one.
    pub record_us: Option<u64>,
    pub action: Action,
    pub class: Option<String>,
    pub outcome: Outcome,
}

impl LabelRow {
    /// One that makes a class stand for some time of a task's subject, whatever stood before.
    pub(crate) fn correction(
        (task, subject): (&str, &str),
        during_us: Range<u64>,
        class: &str,
        unix_us: u64,
    ) -> Self {
        Self {
            task: task.to_owned(),
            unix_us,
            sites: Vec::from_iter((!subject.is_empty()).then(|| subject.to_owned())),
            keys: Key(during_us.start)..Key(during_us.end),
            key_us: 1,
            record_us: None,
            action: Action::Correct,
            class: Some(class.to_owned()),
            outcome: Outcome::Learned,
        }
    }

    pub fn id(&self) -> Option<u64> {
        (self.key_us == 0).then_some(self.keys.start.0)
    }

    /// `None` for an id that named no record.
    pub fn during_us(&self) -> Option<Range<u64>> {
        let [start, end] =
            [self.keys.start, self.keys.end].map(|it| it.0.saturating_mul(self.key_us));
        match self.id() {
            Some(_) => self.record_us.map(|at_us| at_us..at_us.saturating_add(1)),
            None => Some(start..end),
        }
    }

    /// As the history names them.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.sites.iter().map(String::as_str).chain(self.sites.is_empty().then_some(""))
    }

    /// Whether it may have changed what stands. An amendment does even once its records are gone.
    pub fn has_effect(&self) -> bool {
        let amends = matches!(self.action, Action::Correct | Action::Withdraw);
        self.action != Action::Assume && self.outcome.is_change()
            || amends && self.outcome == Outcome::Expired
    }

    /// Grows by a row that says the same of the keys that follow, and returns whether it did.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let goes_on = self.id().is_none()
            && self.keys.end == next.keys.start
            && (&self.sites, self.action, &self.class) == (&next.sites, next.action, &next.class);
        if goes_on {
            (self.keys.end, self.unix_us) = (next.keys.end, next.unix_us);
        }
        goes_on
    }
}
