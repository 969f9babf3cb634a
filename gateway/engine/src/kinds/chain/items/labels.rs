//! What is known to be true of one item: of the whole chain, and of each stage.

use crate::labels::Mark;

/// A mark for each [subject](super::LabelTarget::subject), up to the last that has had one.
#[derive(Clone, Debug, Default)]
pub struct ItemLabels(pub(super) Vec<Mark>);

impl ItemLabels {
    pub fn of(&self, subject: u8) -> Option<bool> {
        self.0.get(usize::from(subject))?.class().map(|class| class.0 != 0)
    }

    /// That of the whole chain.
    pub fn whole(&self) -> Mark {
        self.0.first().copied().unwrap_or_default()
    }

    pub fn mark(&mut self, subject: u8) -> &mut Mark {
        let place = usize::from(subject);
        self.0.resize(self.0.len().max(place + 1), Mark::default());
        &mut self.0[place]
    }

    pub fn has_any_of_stages(&self) -> bool {
        self.0.iter().skip(1).any(|mark| mark.class().is_some())
    }

    /// Notes that they are all learned from, and returns how many of them are new.
    pub fn mark_learned(&mut self) -> u64 {
        self.0.iter_mut().filter_map(|mark| mark.take_untrained(Mark::MOST_TRAININGS)).count()
            as u64
    }

    pub fn forget_stages(&mut self) {
        self.0.truncate(1);
    }
}

#[cfg(test)]
mod tests {
    use fogline_core::Key;

    use crate::kinds::chain::items::ItemOutcome;
    use crate::kinds::chain::items::history::{
        HistoryEntry, HistoryLimits, ItemHistory, ItemResult,
    };
    use crate::kinds::chain::settings::ChainSettings;
    use crate::labels::Outcome::*;
    use crate::labels::{Action, Claim};
    use crate::testing::parse;

    #[test]
    fn a_correction_or_withdrawal_replaces_the_example_and_the_count() {
        let deployment = parse(
            "name = 'test'
            [tasks.watch]
            kind = 'chain'
            sources.door = { rate = 1.0, deadline = '5s' }
            stages = [{ name = 'person', feature = 'score', service_time = '10ms' }]",
        );
        let (limits, mut history) = (
            HistoryLimits::of(deployment.tasks[0].settings_as::<ChainSettings>().unwrap()),
            ItemHistory::default(),
        );
        let label = |history: &mut ItemHistory, [from, to]: [u64; 2], action, class| {
            history.label(Key(from)..Key(to), 0, Claim::of(action, class), limits).summary()
        };
        assert_eq!(label(&mut history, [0, 2], Action::Label, 1), Pending);
        for serial in 0..4 {
            let result = ItemResult {
                outcome: ItemOutcome::Passed,
                sent: 1,
                scores: vec![0.9],
                audit: 0.05,
            };
            for entry in [HistoryEntry::Came { run: 0, serial }, HistoryEntry::Left(result)] {
                history.enter(Key(serial.into()), entry, limits).unwrap();
            }
        }
        assert_eq!(label(&mut history, [0, 4], Action::Assume, 0), Learned);
        assert_eq!(label(&mut history, [2, 3], Action::Label, 1), Learned);
        assert_eq!(label(&mut history, [0, 1], Action::Correct, 0), Corrected);
        assert_eq!(label(&mut history, [1, 2], Action::Withdraw, 1), Withdrawn);
        let examples = history.labelled.iter().map(|(key, item)| (key.0, item.example.label));
        assert_eq!(Vec::from_iter(examples), [(0, Some(false)), (2, Some(true)), (3, Some(false))]);
        let counts = history.counts;
        assert_eq!([counts.labelled, counts.true_passes, counts.false_passes], [3, 1, 2]);
    }
}
