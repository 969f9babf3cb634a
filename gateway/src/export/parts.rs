//! The labels of a task whose keys are ids. An id may be reused, and a label is for its latest part.

use std::collections::BTreeMap;

use fogline_engine::labels::{Claim, Mark};

#[derive(Default)]
struct IdHistory {
    /// Each with the time at which it came.
    claims: Vec<(u64, Claim)>,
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

    pub fn add_claim(&mut self, by: Option<String>, id: u64, unix_us: u64, claim: Claim) {
        self.0.entry((by, id)).or_default().claims.push((unix_us, claim));
    }

    pub fn add_decision(&mut self, by: Option<String>, id: u64, unix_us: u64) {
        self.0.entry((by, id)).and_modify(|history| history.starts_us.push(unix_us));
    }

    /// Applies the labels of the part that began at `start_us` to its mark.
    pub fn amend(&self, by: Option<&str>, id: u64, start_us: u64, mut mark: Mark) -> Mark {
        let Some(history) = self.0.get(&(by.map(str::to_owned), id)) else { return mark };
        let next_us = history.starts_us.iter().filter(|other| **other > start_us).min();
        let during_us = start_us..next_us.copied().unwrap_or(u64::MAX);
        for (_, claim) in history.claims.iter().filter(|(unix_us, _)| during_us.contains(unix_us)) {
            mark.settle(*claim, Mark::MOST_TRAININGS);
        }
        mark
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
    use fogline_engine::labels::Action;

    use super::*;

    #[test]
    fn a_label_is_for_the_latest_part_with_its_id() {
        let mut parts = IdLabels::default();
        parts.add_claim(None, 7, 15, Claim::of(Action::Label, 0));
        parts.add_claim(None, 7, 16, Claim::of(Action::Correct, 2));
        parts.add_claim(None, 7, 35, Claim::of(Action::Label, 1));
        [10, 20, 30].into_iter().for_each(|start_us| parts.add_decision(None, 7, start_us));
        let class =
            |start_us| parts.amend(None, 7, start_us, Mark::default()).class().map(|it| it.0);
        assert_eq!([10, 20, 30].map(class), [Some(2), None, Some(1)]);
    }
}
