//! What a kind of task supplies: an entry for the registry, and settings from which all else follows.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::fmt::{Debug, Formatter};
use std::sync::Arc;

use fogline_core::RestoreError;
use fogline_core::time::Schedule;
use fogline_host::settings::{Checked, SettingsError, Table};

use super::describe::{describe_devices, describe_schedule};
use super::engine::TaskEngine;
use super::plan::TaskPlan;
use super::role::DeviceRole;
use super::stored::{BodyReader, DynPersistent};
use super::view::{KindView, PlainView};
use crate::labels::{Label, Targets};
use crate::settings::{Columns, TaskShape};

/// A kind's entry in the registry.
#[derive(Debug)]
pub struct Kind {
    /// As a task's `kind` has it.
    pub name: &'static str,
    /// Parses the keys of a task's table that not every kind has.
    pub read: fn(Table<'_>, ReadContext<'_>) -> Checked<(Schedule, SharedSettings)>,
    pub restore: fn(&mut BodyReader<'_>) -> Result<SharedSettings, RestoreError>,
}

pub type SharedSettings = Arc<dyn KindSettings>;

/// What a task takes from its deployment.
#[derive(Clone, Copy)]
pub struct ReadContext<'a> {
    pub time_zone: &'a str,
}

impl ReadContext<'_> {
    /// For a task that reads no time of day.
    pub const PLAIN: Self = Self { time_zone: "UTC" };
}

/// An engine, and a word on each thing that it could not keep of the one before.
pub type CarriedOver = (Box<dyn TaskEngine>, Vec<String>);

/// One task's settings, as far as they depend on its kind. The defaults suit a plain task.
pub trait KindSettings: Any + Debug + DynPersistent + Send + Sync {
    fn shape(&self, task: &str, schedule: Schedule) -> TaskShape;

    /// By the device's name.
    fn roles(&self, task: &str, schedule: Schedule) -> Vec<DeviceRole>;

    /// What a replay reads from a recording.
    fn recorded_columns(&self) -> Columns;

    fn engine(self: Arc<Self>, schedule: Schedule, seed: u64) -> Box<dyn TaskEngine>;

    /// An engine with whatever still applies of an earlier task's. `None` if that was of another kind.
    fn engine_after(
        self: Arc<Self>,
        _plan_and_seed: (&TaskPlan, u64),
        _old: &TaskPlan,
        _old_engine: &mut dyn TaskEngine,
    ) -> Option<CarriedOver> {
        None
    }

    /// Whom a label is for.
    fn label_targets(&self, label: &Label, shape: &TaskShape) -> Result<Targets, String> {
        shape.labelled_subject(label.by().as_deref()).map(Targets::from_iter)
    }

    /// The number of a target that the history has under a name.
    fn target_named(&self, name: &str, shape: &TaskShape) -> Option<u16> {
        let place = if shape.is_plain {
            name.is_empty().then_some(0)
        } else {
            shape.find_subject(name).ok()
        };
        place.map(|place| shape.subjects[place].target)
    }

    /// The other way round.
    fn target_name<'a>(&self, target: u16, shape: &'a TaskShape) -> Option<Cow<'a, str>> {
        (usize::from(target) < shape.subjects.len())
            .then(|| shape.history_name(target.into()).into())
    }

    /// See [`TaskShape::find_subject`], which knows no word for a subject.
    fn find_subject(&self, name: &str, shape: &TaskShape) -> Result<usize, String> {
        shape.find_subject(name)
    }

    /// What the page shows of the task, beyond what it shows of any.
    fn view(&self, _: &TaskPlan) -> Box<dyn KindView> {
        Box::new(PlainView)
    }

    /// Loads each model, and returns a warning instead if there is no ONNX Runtime to do that.
    fn check_models(&self) -> Result<Option<String>, SettingsError> {
        Ok(None)
    }

    /// What `check` prints.
    fn describe(&self, plan: &TaskPlan, f: &mut Formatter<'_>) -> fmt::Result {
        describe_schedule(plan, f).and_then(|()| describe_devices(plan, f))
    }
}

/// A [`Kind::restore`].
pub fn restore_settings<T: KindSettings + Default>(
    body: &mut BodyReader<'_>,
) -> Result<SharedSettings, RestoreError> {
    let mut settings = T::default();
    settings.read_from(body)?;
    Ok(Arc::new(settings))
}
