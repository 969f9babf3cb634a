//! The labels of a task whose keys are ids. An id may be reused, and a label is for its latest part.

use std::collections::BTreeMap;

use fogline_engine::labels::{Action, LabelRow};

#[derive(Default)]
struct IdHistory {
    /// Each change of its class, after the time at which that came.
    classes: Vec<(u64, Option<String>)>,
    /// When each part with this id began.
    starts_us: Vec<u64>,
}

/// By room and id. Only ids that have been labelled are here.
#[derive(Default)]
pub(super) struct IdLabels(BTreeMap<(Option<String>, u64), IdHistory>);

impl IdLabels {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a row that has had an effect.
    pub fn add_label(&mut self, id: u64, row: &LabelRow) {
        let class = row.class.clone().filter(|_| row.action != Action::Withdraw);
        self.0
            .entry((row.sites.first().cloned(), id))
            .or_default()
            .classes
            .push((row.unix_us, class));
    }

    pub fn add_decision(&mut self, by: Option<String>, id: u64, unix_us: u64) {
        self.0.entry((by, id)).and_modify(|history| history.starts_us.push(unix_us));
    }

    /// The label of the part that began at `start_us`.
    pub fn class_of(&self, by: Option<&str>, id: u64, start_us: u64) -> Option<&str> {
        let history = self.0.get(&(by.map(str::to_owned), id))?;
        let next_us = history.starts_us.iter().filter(|other| **other > start_us).min();
        let during_us = start_us..next_us.copied().unwrap_or(u64::MAX);
        history.classes.iter().rfind(|(unix_us, _)| during_us.contains(unix_us))?.1.as_deref()
    }

    /// Each part's room, id and start.
    pub fn iter(&self) -> impl Iterator<Item = (Option<&str>, u64, u64)> {
        self.0.iter().flat_map(|((by, id), history)| {
            history.starts_us.iter().map(|start_us| (by.as_deref(), *id, *start_us))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_for_the_latest_part_with_its_id() {
        let classes =
            [(15, "p"), (16, "r"), (35, "q")].map(|(at_us, it)| (at_us, Some(it.to_owned())));
        let history = IdHistory { classes: classes.into(), starts_us: vec![10, 20, 30] };
        let parts = IdLabels([((None, 7), history)].into());
        assert_eq!(
            [10, 20, 30].map(|it| parts.class_of(None, 7, it)),
            [Some("r"), None, Some("q")]
        );
    }
}
