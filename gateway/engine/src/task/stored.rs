//! The stored form of a task's definition, and how a kind's own stored types get into a snapshot.

use fogline_core::RestoreError;
use fogline_core::learn::Class;
use fogline_core::snapshot::{Restored, require};
use fogline_core::time::Schedule;
use fogline_learn::stored::{Count, Persistent, append_cbor};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::kind::Kind;
use super::plan::TaskPlan;
use crate::controls::{MAX_SENSITIVITY, NEUTRAL_SENSITIVITY};
use crate::labels::Unlabelled;
use crate::settings::is_sound;

/// Reads the CBOR values of a snapshot's body, one after another.
pub struct BodyReader<'a>(&'a [u8]);

impl<'a> BodyReader<'a> {
    pub fn new(body: &'a [u8]) -> Self {
        Self(body)
    }

    pub fn read<T: DeserializeOwned>(&mut self) -> Result<T, RestoreError> {
        let mut deserializer = serde_cbor::Deserializer::from_slice(self.0);
        let value = T::deserialize(&mut deserializer).map_err(|_| RestoreError::Mismatch)?;
        self.0 = self.0.get(deserializer.byte_offset()..).ok_or(RestoreError::Mismatch)?;
        Ok(value)
    }

    pub fn finish(self) -> Restored {
        require(self.0.is_empty())
    }
}

/// [`Persistent`] for trait objects. A kind implements that for its settings and its engine.
pub trait DynPersistent {
    fn write_to(&self, body: &mut Vec<u8>);

    fn read_from(&mut self, body: &mut BodyReader<'_>) -> Restored;
}

impl<T: Persistent> DynPersistent for T {
    fn write_to(&self, body: &mut Vec<u8>) {
        append_cbor(body, &self.to_stored());
    }

    fn read_from(&mut self, body: &mut BodyReader<'_>) -> Restored {
        self.restore(body.read()?)
    }
}

/// The labels from a log or a teacher are stored like any other. So recovery needs neither, and
/// they are no part of the definition.
#[derive(Serialize, Deserialize)]
struct StoredDefinition {
    name: String,
    schedule: StoredSchedule,
    kind: String,
    unlabelled: Option<StoredUnlabelled>,
    /// Each old name, and its class.
    #[serde(default)]
    renamed: Vec<(String, u8)>,
    /// `None` if it is neutral.
    #[serde(skip_serializing_if = "Option::is_none")]
    sensitivity: Option<u8>,
}

#[derive(Serialize, Deserialize)]
struct StoredSchedule {
    period_us: u64,
    wait_us: u64,
    heartbeat_slots: u32,
    sync_slots: u32,
    batch_us: u64,
}

#[derive(Serialize, Deserialize)]
struct StoredUnlabelled {
    class: u8,
    after_us: Count,
}

impl TaskPlan {
    /// Writes the definition and then the kind's settings, with no default left to a later release.
    pub fn write_to(&self, body: &mut Vec<u8>) {
        let Schedule { period_us, wait_us, heartbeat_slots, sync_slots, batch_us } = self.schedule;
        let definition = StoredDefinition {
            name: self.name.clone(),
            schedule: StoredSchedule { period_us, wait_us, heartbeat_slots, sync_slots, batch_us },
            kind: self.kind.name.to_owned(),
            unlabelled: (self.labelling.unlabelled)
                .map(|it| StoredUnlabelled { class: it.class.0, after_us: Count(it.after_us) }),
            renamed: self.labelling.renamed.iter().map(|(old, it)| (old.clone(), it.0)).collect(),
            sensitivity: Some(self.controls.sensitivity).filter(|it| *it != NEUTRAL_SENSITIVITY),
        };
        append_cbor(body, &definition);
        self.settings.write_to(body);
    }

    pub fn read_from(
        body: &mut BodyReader<'_>,
        kinds: &'static [Kind],
    ) -> Result<Self, RestoreError> {
        let StoredDefinition { name, schedule, kind, unlabelled, renamed, sensitivity } =
            body.read()?;
        let StoredSchedule { period_us, wait_us, heartbeat_slots, sync_slots, batch_us } = schedule;
        let schedule = Schedule { period_us, wait_us, heartbeat_slots, sync_slots, batch_us };
        require(is_sound(schedule))?;
        let kind = kinds.iter().find(|known| known.name == kind).ok_or(RestoreError::Mismatch)?;
        let mut plan = Self::new(name, kind, schedule, (kind.restore)(body)?);
        plan.labelling.unlabelled =
            unlabelled.map(|it| Unlabelled { class: Class(it.class), after_us: it.after_us.0 });
        plan.labelling.renamed = renamed.into_iter().map(|(old, it)| (old, Class(it))).collect();
        plan.controls.sensitivity = sensitivity.unwrap_or(NEUTRAL_SENSITIVITY);
        require(plan.controls.sensitivity <= MAX_SENSITIVITY)?;
        require(plan.check_roles().is_ok() && plan.labelling.fits(plan.shape.classes.len()))?;
        Ok(plan)
    }

    /// Both are written in the present format, so it does not matter which one either was read from.
    pub fn is_defined_like(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|plan| {
            let mut definition = Vec::new();
            plan.write_to(&mut definition);
            definition
        });
        own == other
    }
}
