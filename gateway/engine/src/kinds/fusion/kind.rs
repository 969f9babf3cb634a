//! The fusion kind's entry in the registry, and what follows from its settings.

use std::fmt;
use std::fmt::Formatter;
use std::sync::Arc;

use fogline_core::kinds::KindRole;
use fogline_core::time::Schedule;
use fogline_host::settings::{Checked, Setting, Table};
use fogline_host::wording::quoted;

use super::carryover::{Carryover, Redefinition};
use super::fleet::Fleet;
use super::ids::IdRoom;
use super::methods::{CodesLearner, TroubleNetwork, VotesLearner};
use super::room::Room;
use super::settings::{FusionMethod, FusionSettings, FusionSiteSettings, FusionTable};
use super::slots::SlotRoom;
use super::view::FusionView;
use crate::labels::{Label, Targets, Unlabelled};
use crate::settings::{
    Columns, Keys, MAX_WAIT_SLOTS, SiteShape, Subject, TaskShape, check_site_models,
};
use crate::task::{
    CarriedOver, DeviceRole, Kind, KindSettings, KindView, ReadContext, SharedSettings, TaskEngine,
    TaskPlan, WindowCost, describe_devices, describe_schedule, restore_settings,
};

pub const KIND: Kind = Kind { name: "fusion", read, restore: restore_settings::<FusionSettings> };

fn read(table: Table<'_>, context: ReadContext<'_>) -> Checked<(Schedule, SharedSettings)> {
    let assumed_after_us = Unlabelled::after_us_in(&table).unwrap_or(0);
    let task: Setting<FusionTable> = table.parse()?;
    let mut schedule = task.schedule.read()?;
    let settings = FusionSettings::read(&task, schedule, context.window_bytes, assumed_after_us)?;
    if let Some(delay_us) = task.batch_delay.within(0..=MAX_WAIT_SLOTS * schedule.period_us)? {
        // Trouble sites need each vote before the next label.
        schedule.batch_us = if settings.method.has_trouble_sites() { 0 } else { delay_us };
        schedule.wait_us += schedule.batch_us;
    }
    Ok((schedule, Arc::new(settings.in_zone(context.time_zone))))
}

impl KindSettings for FusionSettings {
    fn shape(&self, task: &str, schedule: Schedule) -> TaskShape {
        let site = |site: &FusionSiteSettings| SiteShape {
            name: site.name.clone(),
            device: site.device.clone(),
            width: site.width(),
        };
        let mut shape = TaskShape {
            sites: self.unrolled().sites.iter().map(site).collect(),
            keys: if self.ids.is_some() { Keys::Ids } else { Keys::Slots },
            horizon_slots: self.horizon_slots.into(),
            label_reach_us: self
                .ids
                .is_none()
                .then(|| u64::from(self.label_window).saturating_mul(schedule.period_us)),
            spool_bytes: self.spool_bytes(),
            time_zone: self.time_zone.clone(),
            models: self.models.clone(),
            ..TaskShape::plain(task, schedule, self.method.name(), self.classes.clone())
        };
        if let Some(fleet) = &self.fleet {
            (shape.subjects, shape.is_plain) = (Subject::numbered(fleet.rooms.iter()), false);
            shape.labels_a_slot = fleet.rooms.len() as f64;
        }
        if !self.method.has_trouble_sites() {
            shape.amendment_notes.correction = "The gateway learns the new class, unless a record has taught it before. Whatever the old label has taught is not undone";
        }
        shape
    }

    fn roles(&self, _: &str, schedule: Schedule) -> Vec<DeviceRole> {
        self.unrolled().map_roles(schedule, |device, role| {
            DeviceRole::new(device, schedule, KindRole::Fusion(role))
        })
    }

    fn recorded_columns(&self) -> Columns {
        Columns { id_sensors: self.id_sensors(), ..self.columns_of_rooms() }
    }

    fn engine(self: Arc<Self>, schedule: Schedule, seed: u64) -> Box<dyn TaskEngine> {
        self.build(schedule, seed, None).0
    }

    fn engine_after(
        self: Arc<Self>,
        schedule: Schedule,
        seed: u64,
        old: &TaskPlan,
        old_engine: &dyn TaskEngine,
    ) -> Option<CarriedOver> {
        let change = Redefinition::new((&self, schedule), (old.settings_as()?, old.schedule));
        Some(self.build(schedule, seed, Some((change, carryover_of(old_engine)?))))
    }

    fn label_targets(&self, label: &Label, shape: &TaskShape) -> Result<Targets, String> {
        let Some(fleet) = &self.fleet else {
            return shape.labelled_subject(label.by().as_deref()).map(Targets::from_iter);
        };
        let example = quoted(&fleet.rooms[0]);
        let by = label
            .by()
            .ok_or_else(|| format!("it needs `by`, to name its room, such as {example}"))?;
        let room = fleet.room(&by).map_err(|cause| format!("{} {cause}", quoted(&by)))?;
        Ok(Targets::from_iter([&shape.subjects[room]]))
    }

    fn find_subject(&self, name: &str, shape: &TaskShape) -> Result<usize, String> {
        self.fleet.as_ref().map_or_else(|| shape.find_subject(name), |fleet| fleet.room(name))
    }

    fn view(&self, _: &TaskPlan) -> Box<dyn KindView> {
        Box::new(FusionView)
    }

    fn check_models(&self) -> Checked<Option<String>> {
        check_site_models(
            self.sites.iter().map(|it| (&it.name, it.features.len(), &it.model)),
            &self.models,
        )
    }

    fn describe(&self, plan: &TaskPlan, f: &mut Formatter<'_>) -> fmt::Result {
        describe_schedule(plan, f)?;
        self.describe_options(f, plan.schedule.period_us)?;
        describe_devices(plan, f)
    }

    fn window_cost(&self) -> Option<WindowCost> {
        let (slots, slot_bytes) = (self.label_window as usize, self.slot_bytes());
        self.ids.is_none().then(|| WindowCost {
            slots,
            slot_bytes,
            is_short: self.has_short_window(),
        })
    }
}

impl FusionSettings {
    /// The task as it would be if it sent every reading at once, which traffic is measured against.
    pub fn raw_plan(&self, plan: &TaskPlan) -> TaskPlan {
        let wait_us = plan.schedule.wait_us - plan.schedule.batch_us;
        // It is never labelled, so it need keep nothing.
        let raw =
            Self { method: FusionMethod::Raw, label_window: 1, horizon_slots: 0, ..self.clone() };
        TaskPlan::new(
            plan.name.clone(),
            plan.kind,
            Schedule { wait_us, batch_us: 0, ..plan.schedule },
            Arc::new(raw),
        )
    }

    fn build(
        &self,
        schedule: Schedule,
        seed: u64,
        old: Option<(Redefinition<'_>, Carryover)>,
    ) -> CarriedOver {
        match (&self.ids, self.method) {
            (Some(ids), _) => {
                Fleet::build(self, old, |layout| IdRoom::new((self, ids), schedule, layout, seed))
            }
            (None, FusionMethod::Codes | FusionMethod::Raw | FusionMethod::Delta) => {
                Fleet::build(self, old, |layout| {
                    SlotRoom::new(self, schedule, layout, CodesLearner::new(self, seed))
                })
            }
            (None, FusionMethod::Votes) => Fleet::build(self, old, |layout| {
                SlotRoom::new(self, schedule, layout, VotesLearner::new(self, seed))
            }),
            (None, FusionMethod::Hdsm | FusionMethod::Podsm) => Fleet::build(self, old, |layout| {
                SlotRoom::new(self, schedule, layout, TroubleNetwork::new(self, seed))
            }),
        }
    }
}

/// `None` unless [`FusionSettings::build`] made the engine.
fn carryover_of(engine: &dyn TaskEngine) -> Option<Carryover> {
    fn of<R: Room>(engine: &dyn TaskEngine) -> Option<Carryover> {
        engine.downcast().map(Fleet::<R>::carryover)
    }
    let each = [
        of::<IdRoom>,
        of::<SlotRoom<CodesLearner>>,
        of::<SlotRoom<VotesLearner>>,
        of::<SlotRoom<TroubleNetwork>>,
    ];
    each.into_iter().find_map(|of| of(engine))
}
