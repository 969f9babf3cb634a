//! Carries a room with ids over to a changed deployment.

use fogline_core::{Key, Reading};

use super::parts::Part;
use super::room::IdRoom;
use crate::kinds::fusion::carryover::{NamedExamples, NamedState, Redefinition, describe};
use crate::kinds::fusion::room::Room;

impl Room for IdRoom {
    fn swap_model(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.ensemble, &mut other.ensemble);
        std::mem::swap(&mut self.labels_by_class, &mut other.labels_by_class);
    }

    fn named_state(&self) -> NamedState {
        NamedState {
            examples: vec![NamedExamples::of(&self.ensemble, &self.features)],
            labels_learned: self.labels_learned,
            parts: self.parts.iter().map(|(_, part)| part.clone()).collect(),
            ..NamedState::default()
        }
    }

    fn inherit(&mut self, change: &Redefinition<'_>, mut state: NamedState) -> Vec<String> {
        let Redefinition { new, old, periods_us: [period_us, old_period_us], .. } = *change;
        state.renumber_examples(change);
        let trained = NamedExamples::train(&state.examples, &mut self.ensemble, &self.features);
        trained.iter().for_each(|class| self.labels_by_class[class.index()] += 1);
        self.labels_learned = state.labels_learned;
        let old_features: Vec<String> = old.features().collect();
        let places: Vec<_> = self
            .features
            .iter()
            .map(|name| old_features.iter().position(|it| it == name))
            .collect();
        let sites: Vec<_> = new
            .sites
            .iter()
            .map(|site| old.sites.iter().position(|it| it.name == site.name))
            .collect();
        for part in state.parts {
            let reading =
                |place: &Option<usize>| place.map_or(Reading::MISSING, |it| part.readings[it]);
            self.parts.push(Part {
                slot: Key(part.slot.0.saturating_mul(old_period_us) / period_us),
                readings: places.iter().map(reading).collect(),
                is_reported: sites
                    .iter()
                    .map(|it| it.is_some_and(|it| part.is_reported[it]))
                    .collect(),
                opinions: Vec::new(),
                prediction: None,
                mark: part.mark.renumbered(|class| change.renumber(class)),
                ..part
            });
        }
        self.reopen();
        describe(change, trained.len())
    }
}
