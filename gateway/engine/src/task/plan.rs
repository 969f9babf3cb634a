//! What every kind of task has: a name, a schedule, and a role for each of its devices.

use std::collections::BTreeMap;
use std::sync::Arc;

use fogline_core::kinds::{KindRole, Role};
use fogline_core::snapshot::{Format, Loader, Saver, Stored, require};
use fogline_core::time::Schedule;
use fogline_core::wire::{TaskId, decode, to_vec};
use fogline_core::{Capacity, Refusal, RestoreError};
use fogline_host::models::Models;
use fogline_host::settings::{Section, SettingsError, Value};
use fogline_host::wording::quoted;

use super::engine::{Legacy, TaskEngine};
use crate::events::EventRules;
use crate::kinds::chain::{ChainEngine, ChainSettings};
use crate::kinds::fusion;
use crate::kinds::fusion::{FleetSettings, FusionMethod, FusionSettings, Predecessor};
use crate::kinds::peers::{PeersEngine, PeersSettings};
use crate::labels::Labelling;
use crate::settings::{Classes, Columns, MAX_WAIT_SLOTS, is_sound, read_schedule};

/// A window of parcels, and room for what goes ahead of them.
const CHAIN_SPOOL_BYTES: usize = 512 << 10;

#[derive(Clone, Debug)]
pub struct TaskPlan {
    pub name: String,
    pub id: TaskId,
    pub schedule: Schedule,
    pub kind: Kind,
    pub labelling: Labelling,
    pub events: EventRules,
    /// By the device's name. A device's place here is its *member* number in the task.
    pub roles: Vec<DeviceRole>,
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one for each task")]
pub enum Kind {
    Fusion(FusionSettings),
    Peers(PeersSettings),
    Chain(Arc<ChainSettings>),
}

#[derive(Clone, Debug)]
pub struct DeviceRole {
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
        self.device == other.device && self.duty() == other.duty()
    }

    /// What it is asked for and how often, in a form to compare.
    pub fn duty(&self) -> Option<Vec<u8>> {
        self.role().map(|role| to_vec(&role.terms()))
    }
}

impl TaskPlan {
    pub fn read(value: &Value, surroundings: ReadContext<'_>) -> Result<Self, SettingsError> {
        let name = value.key_as_name()?;
        let kinds: [(&str, (Vec<&str>, Reader)); 3] = [
            ("fusion", (FusionSettings::keys(), read_fusion)),
            ("peers", (PeersSettings::keys(), read_peers)),
            ("chain", (ChainSettings::KEYS.into(), read_chain)),
        ];
        // The kind says which keys there may be. Without one, a misspelt key is the likelier fault.
        if value.any_section()?.get("kind").is_none() {
            let keys = kinds
                .iter()
                .flat_map(|(_, (keys, _))| keys)
                .chain(&Labelling::KEYS)
                .chain(&[EventRules::KEY]);
            value.section(&keys.copied().collect::<Vec<_>>())?;
        }
        let kind = value.any_section()?.require("kind", "\"fusion\"")?;
        let (keys, read) = kind.choice(&kinds.each_ref().map(|(name, kind)| (*name, kind)))?;
        let task = value.section(&[&keys[..], &Labelling::KEYS, &[EventRules::KEY]].concat())?;
        let (schedule, kind) = read(&task, surroundings)?;
        let mut plan = Self::new(name, schedule, kind);
        Labelling::read_into(&mut plan, &task, surroundings.time_zone)?;
        plan.events = EventRules::read(task.get(EventRules::KEY), &plan)?;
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
        let (kind, settings): (&str, &dyn Stored) = match &self.kind {
            Kind::Fusion(settings) => ("fusion", settings),
            Kind::Peers(settings) => ("peers", settings),
            Kind::Chain(settings) => ("chain", settings.as_ref()),
        };
        out.put(kind);
        settings.save(out);
        self.labelling.save(out);
    }

    pub fn restore(from: &mut Loader<'_>) -> Result<Self, RestoreError> {
        let (name, schedule): (String, Schedule) = (from.fresh()?, from.get()?);
        require(is_sound(schedule))?;
        let kind = match from.get()? {
            "fusion" => Kind::Fusion(from.fresh()?),
            "peers" => Kind::Peers(from.fresh()?),
            "chain" => Kind::Chain(Arc::new(from.fresh()?)),
            _ => return Err(RestoreError::Mismatch),
        };
        let plan = Self { labelling: from.fresh()?, ..Self::new(name, schedule, kind) };
        require(plan.check_roles().is_ok() && plan.labelling.fits(plan.classes().len()))
            .map(|()| plan)
    }

    pub fn is_defined_like(&self, other: &Self) -> bool {
        let definition =
            |plan: &Self| Format { name: "", version: 0 }.seal_to_vec(|out| plan.save(out));
        definition(self) == definition(other)
    }

    pub fn engine(&self, seed: u64) -> Box<dyn TaskEngine> {
        match &self.kind {
            Kind::Fusion(settings) => fusion::engine(settings, self.schedule, seed),
            Kind::Peers(settings) => Box::new(PeersEngine::new(settings, self.schedule)),
            Kind::Chain(settings) => Box::new(ChainEngine::new(settings)),
        }
    }

    /// An engine with whatever still applies of an earlier task's, and a word on each thing that does not.
    pub fn engine_after(
        &self,
        old: &Self,
        old_engine: &dyn TaskEngine,
        seed: u64,
    ) -> (Box<dyn TaskEngine>, Vec<String>) {
        match (&self.kind, &old.kind, old_engine.legacy()) {
            (Kind::Fusion(settings), Kind::Fusion(before), Legacy::Fusion(estate)) => {
                fusion::engine_after(
                    settings,
                    self.schedule,
                    seed,
                    Predecessor { settings: before, schedule: old.schedule, estate },
                )
            }
            (Kind::Peers(settings), _, Legacy::Peers(legacy)) => {
                let mut engine = PeersEngine::new(settings, self.schedule);
                let resets = engine.inherit(legacy);
                (Box::new(engine), resets)
            }
            (Kind::Chain(settings), _, Legacy::Chain(legacy)) => {
                let mut engine = ChainEngine::new(settings);
                let resets = engine.inherit(legacy);
                (Box::new(engine), resets)
            }
            _ => (self.engine(seed), vec!["it is of another kind, and starts afresh".to_owned()]),
        }
    }

    /// Room at the gateway for all that one device can be owed.
    pub fn spool_bytes(&self) -> usize {
        match &self.kind {
            Kind::Fusion(settings) => settings.spool_bytes(),
            Kind::Peers(settings) => settings.spool_bytes(),
            Kind::Chain(_) => CHAIN_SPOOL_BYTES,
        }
    }

    fn new(name: String, schedule: Schedule, kind: Kind) -> Self {
        let role = |device: &str, duty: KindRole<'_>| DeviceRole {
            device: device.to_owned(),
            encoded: to_vec(&Role { schedule, duty }),
        };
        let roles = match &kind {
            Kind::Fusion(settings) => settings
                .unrolled()
                .map_roles(schedule, |device, duty| role(device, KindRole::Fusion(duty))),
            Kind::Peers(settings) => {
                settings.map_roles(&name, |device, duty| role(device, KindRole::Peers(duty)))
            }
            Kind::Chain(settings) => (settings.devices().into_iter())
                .map(|device| role(device, KindRole::Chain(&to_vec(&settings.role(&name, device)))))
                .collect(),
        };
        Self {
            id: TaskId::of(&name),
            events: EventRules::default(),
            name,
            schedule,
            roles,
            kind,
            labelling: Labelling::default(),
        }
    }

    /// A fusion task that sends every reading as it is taken, which traffic is measured against.
    pub fn as_raw(&self) -> Self {
        let Some(settings) = self.fusion() else { return self.clone() };
        let schedule = Schedule {
            wait_us: self.schedule.wait_us - self.schedule.batch_us,
            batch_us: 0,
            ..self.schedule
        };
        // It is never labelled, so it need keep nothing.
        Self::new(
            self.name.clone(),
            schedule,
            Kind::Fusion(FusionSettings {
                method: FusionMethod::Raw,
                label_window: 1,
                horizon_slots: 0,
                ..settings.clone()
            }),
        )
    }

    pub fn fusion(&self) -> Option<&FusionSettings> {
        if let Kind::Fusion(settings) = &self.kind { Some(settings) } else { None }
    }

    pub fn fleet(&self) -> Option<&FleetSettings> {
        self.fusion()?.fleet.as_ref()
    }

    /// Whether its keys are ids, and so say nothing of the time.
    pub fn has_ids(&self) -> bool {
        self.fusion().is_some_and(|settings| settings.ids.is_some())
    }

    /// How many slots after its key the class of a decision lies.
    pub fn horizon_slots(&self) -> u64 {
        self.fusion().map_or(0, |settings| settings.horizon_slots.into())
    }

    /// The names that can stand in a decision's `by`: a fleet's rooms, a peers task's sites that
    /// decide, a chain's sources, or else the task's own.
    pub fn deciders(&self) -> Vec<&str> {
        let names: Vec<&str> = self.addressees().into_iter().map(|(_, name)| name).collect();
        if names.is_empty() { vec![&self.name] } else { names }
    }

    pub fn peers(&self) -> Option<&PeersSettings> {
        if let Kind::Peers(settings) = &self.kind { Some(settings) } else { None }
    }

    pub fn chain(&self) -> Option<&ChainSettings> {
        if let Kind::Chain(settings) = &self.kind { Some(settings) } else { None }
    }

    /// The time from one key to the next. An item's key is the microsecond of its capture.
    pub fn key_us(&self) -> u64 {
        if self.chain().is_some() { 1 } else { self.schedule.period_us }
    }

    /// The files of the models that it names.
    pub fn models(&self) -> &Models {
        match &self.kind {
            Kind::Fusion(settings) => &settings.models,
            Kind::Peers(settings) => &settings.models,
            Kind::Chain(settings) => &settings.models,
        }
    }

    pub fn classes(&self) -> &Classes {
        match &self.kind {
            Kind::Fusion(settings) => &settings.classes,
            Kind::Peers(settings) => &settings.classes,
            Kind::Chain(_) => ChainSettings::classes(),
        }
    }

    pub fn method_name(&self) -> &'static str {
        match &self.kind {
            Kind::Fusion(settings) => settings.method.name(),
            Kind::Peers(settings) => settings.method_name(),
            Kind::Chain(settings) => settings.method_name(),
        }
    }

    pub fn columns(&self) -> Columns {
        match &self.kind {
            Kind::Fusion(settings) => settings.recorded_columns(),
            Kind::Peers(settings) => settings.columns(),
            Kind::Chain(settings) => settings.columns(),
        }
    }
}

/// What a task takes from its deployment.
#[derive(Clone, Copy)]
pub struct ReadContext<'a> {
    pub time_zone: &'a str,
    /// Its share of the memory for records that await labels.
    pub window_bytes: usize,
}

impl ReadContext<'_> {
    /// For a task that reads no time of day, and sets its own `label_window`.
    pub const PLAIN: Self = Self { time_zone: "UTC", window_bytes: 0 };
}

/// Reads a task's table.
type Reader = fn(&Section<'_>, ReadContext<'_>) -> Result<(Schedule, Kind), SettingsError>;

fn read_fusion(
    task: &Section<'_>,
    ReadContext { time_zone, window_bytes }: ReadContext<'_>,
) -> Result<(Schedule, Kind), SettingsError> {
    let mut schedule = read_schedule(task)?;
    let settings = FusionSettings::read(task, schedule, window_bytes)?;
    if let Some(delay) = task.get("batch_delay") {
        let delay_us = delay.duration_us(0..=MAX_WAIT_SLOTS * schedule.period_us)?;
        // Trouble sites need each vote before the next label.
        schedule.batch_us = if settings.method.has_trouble_sites() { 0 } else { delay_us };
        schedule.wait_us += schedule.batch_us;
    }
    Ok((schedule, Kind::Fusion(settings.in_zone(time_zone))))
}

fn read_peers(
    task: &Section<'_>,
    ReadContext { time_zone, .. }: ReadContext<'_>,
) -> Result<(Schedule, Kind), SettingsError> {
    let schedule = read_schedule(task)?;
    Ok((schedule, Kind::Peers(PeersSettings::read(task, schedule.period_us, time_zone)?)))
}

fn read_chain(task: &Section<'_>, _: ReadContext<'_>) -> Result<(Schedule, Kind), SettingsError> {
    ChainSettings::read(task).map(|(settings, schedule)| (schedule, Kind::Chain(settings.into())))
}

/// Each device's sites, from each site's device.
pub(crate) fn group_by_device<'a>(
    devices: impl Iterator<Item = &'a str>,
) -> BTreeMap<&'a str, Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    devices.enumerate().for_each(|(site, device)| groups.entry(device).or_default().push(site));
    groups
}
