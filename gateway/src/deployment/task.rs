//! What every kind of task has: a name, a schedule, and a role for each of its devices.

use fogline_agent::internal::quoted;
use fogline_core::internal::{
    Duty, Format, Loader, Role, SECOND_US, Saver, Schedule, Stored, TaskId, decode, require, to_vec,
};
use fogline_core::{Capacity, Refusal, RestoreError};

use super::{Classes, DeploymentError, Section, Value};
use crate::engine::TaskEngine;
use crate::fusion::{self, FusionSettings, Method, Predecessor};

const MILLISECOND_US: u64 = 1_000;
const HOUR_US: u64 = 3_600 * SECOND_US;
const DAY_US: u64 = 24 * HOUR_US;
/// The most records that can be waiting for a decision.
const MAX_WAIT_SLOTS: u64 = 10_000;

/// The keys that every task with slots has.
pub(crate) const SCHEDULE_KEYS: [&str; 4] = ["kind", "period", "wait", "heartbeat"];

#[derive(Clone, Debug)]
pub(crate) struct TaskPlan {
    pub name: String,
    pub id: TaskId,
    pub schedule: Schedule,
    pub kind: Kind,
    /// By the device's name. A device's place here is its *member* number in the task.
    pub roles: Vec<DeviceRole>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Fusion(FusionSettings),
}

#[derive(Clone, Debug)]
pub(crate) struct DeviceRole {
    pub device: String,
    /// A [`Role`], as it is sent.
    pub encoded: Vec<u8>,
}

impl DeviceRole {
    /// `None` only if its encoding is wrong, which would be a bug.
    pub fn role(&self) -> Option<Role<'_>> {
        decode(&self.encoded).ok()
    }

    /// Whether it is the same device, and is asked for the same.
    pub fn has_duty_of(&self, other: &Self) -> bool {
        let duty = |device| Self::role(device).map(|role| (role.duty, role.schedule.period_us));
        self.device == other.device && duty(self) == duty(other)
    }
}

impl TaskPlan {
    pub(super) fn read(value: &Value) -> Result<Self, DeploymentError> {
        let name = value.key_as_name()?;
        // The kind says which keys there may be. Without one, a misspelt key is the likelier fault.
        if let Some(kind) = value.any_section()?.get("kind") {
            kind.choice(&[("fusion", ())])?;
        }
        let section = value.section(&FusionSettings::keys())?;
        section.require("kind", "\"fusion\"")?;
        let mut schedule = read_schedule(&section)?;
        let settings = FusionSettings::read(&section)?;
        if let Some(delay) = section.get("batch_delay") {
            let delay_us = delay.duration_us(0..=MAX_WAIT_SLOTS * schedule.period_us)?;
            // Trouble sites need each vote before the next label.
            schedule.batch_us = if settings.method.has_trouble_sites() { 0 } else { delay_us };
            schedule.wait_us += schedule.batch_us;
        }
        let plan = Self::new(name, schedule, settings);
        plan.check_roles().map_err(|(device, refusal)| {
            value.error(format!("no agent can be device {}: {refusal}", quoted(device)))
        })?;
        Ok(plan)
    }

    fn check_roles(&self) -> Result<(), (&str, Refusal)> {
        self.roles.iter().try_for_each(|device| {
            let fit = device.role().map_or(Err(Refusal::Unsupported), |role| {
                role.fit(Capacity::HOST, Capacity::HOST.memory_bytes)
            });
            fit.map(drop).map_err(|refusal| (device.device.as_str(), refusal))
        })
    }

    /// Writes everything that defines the task, with no default left to a later release.
    pub fn save(&self, out: &mut Saver<'_>) {
        self.name.save(out);
        out.put(self.schedule);
        match &self.kind {
            Kind::Fusion(settings) => {
                out.put("fusion");
                settings.save(out);
            }
        }
    }

    pub fn restore(from: &mut Loader<'_>) -> Result<Self, RestoreError> {
        let (name, schedule): (String, Schedule) = (from.fresh()?, from.get()?);
        require(is_sound(schedule) && from.get::<&str>()? == "fusion")?;
        let plan = Self::new(name, schedule, from.fresh()?);
        require(plan.check_roles().is_ok()).map(|()| plan)
    }

    pub fn is_defined_like(&self, other: &Self) -> bool {
        let definition =
            |plan: &Self| Format { name: "", version: 0 }.seal_to_vec(|out| plan.save(out));
        definition(self) == definition(other)
    }

    pub fn engine(&self, seed: u64) -> Box<dyn TaskEngine> {
        match &self.kind {
            Kind::Fusion(settings) => fusion::engine(settings, self.schedule, seed),
        }
    }

    /// An engine with whatever still applies of an earlier task's, and a word on each thing that does not.
    pub fn engine_after(
        &self,
        old: &Self,
        old_engine: &dyn TaskEngine,
        seed: u64,
    ) -> (Box<dyn TaskEngine>, Vec<String>) {
        match (&self.kind, &old.kind) {
            (Kind::Fusion(settings), Kind::Fusion(before)) => fusion::engine_after(
                settings,
                self.schedule,
                seed,
                &Predecessor { settings: before, schedule: old.schedule, engine: old_engine },
            ),
        }
    }

    /// Room at the gateway for all that one device can be owed.
    pub fn spool_bytes(&self) -> usize {
        match &self.kind {
            Kind::Fusion(settings) => settings.spool_bytes(),
        }
    }

    fn new(name: String, schedule: Schedule, settings: FusionSettings) -> Self {
        let roles = settings.map_roles(schedule, |device, duty| DeviceRole {
            device: device.to_owned(),
            encoded: to_vec(&Role { schedule, duty: Duty::Fusion(duty) }),
        });
        Self { id: TaskId::of(&name), name, schedule, roles, kind: Kind::Fusion(settings) }
    }

    /// The same task sending every reading as it is taken, which traffic is measured against.
    pub fn as_raw(&self) -> Self {
        let Kind::Fusion(settings) = &self.kind;
        let schedule = Schedule {
            wait_us: self.schedule.wait_us - self.schedule.batch_us,
            batch_us: 0,
            ..self.schedule
        };
        // It is never labelled, so it need keep nothing.
        Self::new(
            self.name.clone(),
            schedule,
            FusionSettings { method: Method::Raw, label_window: 1, ..settings.clone() },
        )
    }

    pub fn classes(&self) -> &Classes {
        match &self.kind {
            Kind::Fusion(settings) => &settings.classes,
        }
    }
}

/// Whether a stored schedule is one that a deployment could have had.
fn is_sound(Schedule { period_us, wait_us, heartbeat_slots, batch_us, .. }: Schedule) -> bool {
    (MILLISECOND_US..=7 * DAY_US).contains(&period_us)
        && (batch_us..=2 * MAX_WAIT_SLOTS * period_us).contains(&wait_us)
        && (1..=7 * DAY_US / period_us).contains(&heartbeat_slots.into())
}

fn read_schedule(task: &Section<'_>) -> Result<Schedule, DeploymentError> {
    let period_us = task.require("period", "\"60s\"")?.duration_us(MILLISECOND_US..=7 * DAY_US)?;
    // Half a second outlasts a hiccup of Wi-Fi or of a busy host, however short the period.
    let usual_wait_us = (period_us / 2).clamp(SECOND_US / 2, 5 * SECOND_US);
    let wait_us = task.or("wait", usual_wait_us, |wait| {
        wait.duration_us(MILLISECOND_US..=MAX_WAIT_SLOTS * period_us)
    })?;
    let usual_heartbeat_us =
        (60 * period_us).clamp(SECOND_US, HOUR_US).max(20 * period_us).min(7 * DAY_US);
    let heartbeat_us =
        task.or("heartbeat", usual_heartbeat_us, |beat| beat.duration_us(period_us..=7 * DAY_US))?;
    // A crystal that is 50 ppm out then drifts by a fifth of the period or the wait at most.
    let sync_us = (4_000 * period_us.min(wait_us)).max(2 * SECOND_US);
    let slots = |span_us: u64| (span_us / period_us).max(1) as u32;
    Ok(Schedule {
        period_us,
        wait_us,
        heartbeat_slots: slots(heartbeat_us),
        sync_slots: slots(sync_us),
        batch_us: 0,
    })
}
