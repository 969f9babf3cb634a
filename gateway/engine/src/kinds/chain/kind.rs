//! The chain kind's entry in the registry, and what follows from its settings.

use std::borrow::Cow;
use std::fmt;
use std::fmt::Formatter;
use std::sync::Arc;

use fogline_core::kinds::KindRole;
use fogline_core::time::{SECOND_US, Schedule};
use fogline_core::wire::to_vec;
use fogline_host::settings::{Checked, Table};

use super::describe::describe_chain;
use super::engine::ChainEngine;
use super::items::LabelTarget;
use super::settings::ChainSettings;
use super::view::ChainView;
use crate::labels::{Label, Targets, field_text};
use crate::settings::{Classes, Columns, Keys, Subject, TaskShape};
use crate::task::{
    CarriedOver, DeviceRole, Kind, KindSettings, KindView, ReadContext, SharedSettings, TaskEngine,
    TaskPlan, restore_settings,
};

/// A window of payloads, and room for what goes ahead of them.
const SPOOL_BYTES: usize = 512 << 10;

pub const KIND: Kind = Kind { name: "chain", read, restore: restore_settings::<ChainSettings> };

fn read(table: Table<'_>, _: ReadContext<'_>) -> Checked<(Schedule, SharedSettings)> {
    let (settings, schedule) = ChainSettings::read(&table.parse()?)?;
    Ok((schedule, Arc::new(settings)))
}

impl KindSettings for ChainSettings {
    fn shape(&self, task: &str, schedule: Schedule) -> TaskShape {
        let subject = |(source, name)| Subject {
            name,
            target: LabelTarget { source, subject: 0 }.number(),
            decides: true,
        };
        let items_a_second: f64 = self.sources.iter().map(|source| source.max_rate).sum();
        let items_a_slot = items_a_second * schedule.period_us as f64 / SECOND_US as f64;
        TaskShape {
            subjects: self.source_names().into_iter().enumerate().map(subject).collect(),
            is_plain: false,
            keys: Keys::CaptureTimes,
            key_us: 1,
            deadline_us: self.sources.iter().map(|source| source.deadline_us).max().unwrap_or(0),
            has_payloads: true,
            kept_instants: self.label_window as usize,
            labels_a_slot: (1 + self.stages.len()) as f64 * items_a_slot,
            spool_bytes: SPOOL_BYTES,
            models: self.models.clone(),
            ..TaskShape::plain(task, schedule, self.method_name(), Classes::no_and_yes())
        }
    }

    fn roles(&self, task: &str, schedule: Schedule) -> Vec<DeviceRole> {
        let role = |device| {
            DeviceRole::new(device, schedule, KindRole::Chain(&to_vec(&self.role(task, device))))
        };
        self.devices().into_iter().map(role).collect()
    }

    fn recorded_columns(&self) -> Columns {
        self.columns()
    }

    fn engine(self: Arc<Self>, _: Schedule, _: u64) -> Box<dyn TaskEngine> {
        Box::new(ChainEngine::new(&self))
    }

    fn engine_after(
        self: Arc<Self>,
        _: (&TaskPlan, u64),
        _: &TaskPlan,
        old: &mut dyn TaskEngine,
    ) -> Option<CarriedOver> {
        let mut engine = ChainEngine::new(&self);
        let resets = engine.inherit(old.downcast()?);
        Some((Box::new(engine), resets))
    }

    fn label_targets(&self, label: &Label, _: &TaskShape) -> Result<Targets, String> {
        let stage = label.stage.as_ref().map(field_text);
        let target = LabelTarget::asked(label.by().as_deref(), stage.as_deref(), self)?;
        Ok(Targets { numbers: vec![target.number()], names: vec![target.name(self)] })
    }

    fn target_named(&self, name: &str, _: &TaskShape) -> Option<u16> {
        LabelTarget::named(name, self).map(LabelTarget::number)
    }

    fn target_name<'a>(&self, target: u16, _: &'a TaskShape) -> Option<Cow<'a, str>> {
        LabelTarget::numbered(target, self).map(|target| target.name(self).into())
    }

    fn find_subject(&self, name: &str, _: &TaskShape) -> Result<usize, String> {
        self.source(name)
    }

    fn view(&self, _: &TaskPlan) -> Box<dyn KindView> {
        Box::new(ChainView::new(self))
    }

    fn check_models(&self) -> Checked<Option<String>> {
        self.check_stage_models()
    }

    fn describe(&self, plan: &TaskPlan, f: &mut Formatter<'_>) -> fmt::Result {
        describe_chain(f, &plan.name, self)
    }
}
