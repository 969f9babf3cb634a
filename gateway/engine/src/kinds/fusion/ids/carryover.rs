//! A line's way through a restart or a changed deployment.

use fogline_core::snapshot::{Loader, Restored, Saver, Stored, require};
use fogline_core::{Key, Reading};

use super::parts::Part;
use super::room::IdRoom;
use crate::kinds::fusion::carryover::{NamedExamples, NamedState, Redefinition, describe};
use crate::kinds::fusion::room::Room;

impl Stored for IdRoom {
    fn save(&self, out: &mut Saver<'_>) {
        self.ensemble.save(out);
        self.labels_by_class.save(out);
        self.labels_learned.save(out);
        self.parts.save(out);
        self.absent.save(out);
        self.reunion_us.save(out);
        self.is_paused.save(out);
        self.guesser.save(out);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        self.ensemble.restore(from)?;
        self.labels_by_class.restore(from)?;
        self.labels_learned.restore(from)?;
        self.parts.restore(from)?;
        self.absent.restore(from)?;
        self.reunion_us.restore(from)?;
        self.is_paused.restore(from)?;
        self.guesser.restore(from)?;
        self.reopen();
        require(self.parts.iter().all(|(_, part)| {
            (part.readings.len(), part.is_reported.len())
                == (self.features.len(), self.columns.len())
                && part.mark.fits(self.labels_by_class.len())
        }))
    }
}

impl Room for IdRoom {
    fn swap_model(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.ensemble, &mut other.ensemble);
        std::mem::swap(&mut self.labels_by_class, &mut other.labels_by_class);
    }

    fn bequeath(&self) -> NamedState {
        NamedState {
            lessons: vec![NamedExamples::of(&self.ensemble, &self.features)],
            labels_learned: self.labels_learned,
            parts: self.parts.iter().map(|(_, part)| part.clone()).collect(),
            ..NamedState::default()
        }
    }

    fn inherit(&mut self, succession: &Redefinition<'_>, mut legacy: NamedState) -> Vec<String> {
        let Redefinition { new, old, periods_us: [period_us, old_period_us], .. } = *succession;
        legacy.renumber_lessons(succession);
        let taught = NamedExamples::teach(&legacy.lessons, &mut self.ensemble, &self.features);
        taught.iter().for_each(|class| self.labels_by_class[class.index()] += 1);
        self.labels_learned = legacy.labels_learned;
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
        for part in legacy.parts {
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
                said: None,
                mark: part.mark.renumbered(|class| succession.renumber(class)),
                ..part
            });
        }
        self.reopen();
        describe(succession, taught.len())
    }
}
