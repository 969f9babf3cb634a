//! A task's definition, as a snapshot has it.

use fogline_core::RestoreError;
use fogline_core::snapshot::{Format, Loader, Saver, Stored, require};
use fogline_core::time::Schedule;

use super::kind::Kind;
use super::plan::TaskPlan;
use crate::settings::is_sound;

impl TaskPlan {
    /// Writes everything that defines the task, with no default left to a later release.
    pub fn save(&self, out: &mut Saver<'_>) {
        self.name.save(out);
        out.put(self.schedule);
        out.put(self.kind.name);
        self.settings.save(out);
        self.labelling.save(out);
    }

    pub fn restore(from: &mut Loader<'_>, kinds: &'static [Kind]) -> Result<Self, RestoreError> {
        let (name, schedule): (String, Schedule) = (from.fresh()?, from.get()?);
        require(is_sound(schedule))?;
        let kind: &str = from.get()?;
        let kind = kinds.iter().find(|known| known.name == kind).ok_or(RestoreError::Mismatch)?;
        let settings = (kind.restore)(from)?;
        let plan = Self { labelling: from.fresh()?, ..Self::new(name, kind, schedule, settings) };
        require(plan.check_roles().is_ok() && plan.labelling.fits(plan.shape.classes.len()))
            .map(|()| plan)
    }

    pub fn is_defined_like(&self, other: &Self) -> bool {
        let definition =
            |plan: &Self| Format { name: "", version: 0 }.seal_to_vec(|out| plan.save(out));
        definition(self) == definition(other)
    }
}
