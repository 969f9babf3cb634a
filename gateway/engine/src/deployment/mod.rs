//! The deployment file: read, checked, and turned into what each task and device must do.

mod boards;
mod gateways;
mod label_windows;
mod recording;
mod store;
mod teachers;

use std::collections::BTreeSet;

use fogline_host::recording::Layout;
use fogline_host::settings::{Section, SettingsError, Value};
use fogline_host::wording::{did_you_mean, quoted};
use jiff::tz::TimeZone;

pub(crate) use self::store::StoreSettings;
use crate::kinds::KINDS;
use crate::task::{ReadContext, TaskPlan};

/// The most tasks in a deployment.
const MAX_TASKS: usize = 256;

/// A deployment that has passed every check.
#[derive(Clone, Debug)]
pub struct Deployment {
    pub name: String,
    pub store: StoreSettings,

    /// Of times of day, and of recorded times that have no offset.
    pub time_zone: TimeZone,
    /// How the recordings of a replay are written.
    pub layout: Layout,
    /// By name, so that the order in the file changes nothing.
    pub tasks: Vec<TaskPlan>,
    pub lookouts: Vec<teachers::TeacherFeed>,
    /// The names of all the tasks' devices, sorted.
    pub devices: Vec<String>,
    /// By name. With none, one gateway runs every task.
    pub gateways: Vec<gateways::GatewayPlan>,
    /// `None` if it is whole.
    share: Option<gateways::GatewayShare>,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<String>,
}

impl Deployment {
    pub const KEYS: [&str; 7] =
        ["name", "time_zone", "gateways", "store", "recording", "boards", "tasks"];

    /// Reads its [`KEYS`](Self::KEYS) from the top of a file.
    pub fn read(top: &Section<'_>) -> Result<Self, SettingsError> {
        let name = top.require("name", "\"office\"")?.name()?;
        let mut warnings = Vec::new();

        let time_zone = top.or("time_zone", TimeZone::UTC, read_time_zone)?;
        let mut tasks: Vec<TaskPlan> = Vec::new();
        let values = Vec::from_iter(Self::tasks_in(top)?);
        let read = |value: &Value, window_bytes| {
            let time_zone = time_zone.iana_name().unwrap_or("UTC");
            TaskPlan::read(value, ReadContext { time_zone, window_bytes }, KINDS)
        };
        for value in &values {
            let task = read(value, label_windows::BUDGET_BYTES)?;
            if let Some(twin) = tasks.iter().find(|other| other.id == task.id) {
                let (a, b) = (quoted(&task.name), quoted(&twin.name));
                return Err(value
                    .error(format!("the names {a} and {b} hash to the same task id. Rename one")));
            }

            tasks.push(task);
        }
        warnings.extend(label_windows::ration(&mut tasks, &values, read)?);
        tasks.sort_by(|a, b| a.name.cmp(&b.name));
        let lookouts = teachers::appoint(&tasks)?;
        if let Some(table) = top.get("boards") {
            boards::check(table, tasks.iter().chain(lookouts.iter().map(|it| &it.plan)))?;
        }
        let mut deployment = Self {
            name,

            time_zone,
            layout: recording::read_layout(top.get("recording"))?,
            store: StoreSettings::read(top.get("store"))?,

            devices: devices_of(tasks.iter().chain(lookouts.iter().map(|it| &it.plan))),
            tasks,
            lookouts,
            gateways: Vec::new(),
            share: None,
            warnings,
        };
        deployment.gateways =
            top.or("gateways", Vec::new(), |it| gateways::read(it, &deployment))?;

        Ok(deployment)
    }

    /// The same with only one task, and none of its teachers' sensors.
    pub fn with_only(mut self, task: &str) -> Self {
        self.tasks.retain(|it| it.name == task);
        self.lookouts.clear();
        self.devices = devices_of(&self.tasks);
        self
    }

    pub fn tasks_in<'a>(
        top: &Section<'a>,
    ) -> Result<impl Iterator<Item = &'a Value> + use<'a>, SettingsError> {
        let tasks = top
            .get("tasks")
            .ok_or_else(|| top.error("there is no task. Add one, such as [tasks.occupancy]"))?;
        Ok(tasks.entries(1..=MAX_TASKS)?.iter())
    }

    /// A task's place in [`tasks`](Self::tasks).
    pub fn task(&self, name: &str) -> Option<usize> {
        self.tasks.binary_search_by(|task| task.name.as_str().cmp(name)).ok()
    }

    /// A device's place in [`devices`](Self::devices).
    pub fn device(&self, name: &str) -> Option<usize> {
        self.devices.binary_search_by(|device| device.as_str().cmp(name)).ok()
    }
}

fn devices_of<'a>(tasks: impl IntoIterator<Item = &'a TaskPlan>) -> Vec<String> {
    let names: BTreeSet<&String> =
        tasks.into_iter().flat_map(|task| &task.roles).map(|role| &role.device).collect();
    names.into_iter().cloned().collect()
}

fn read_time_zone(value: &Value) -> Result<TimeZone, SettingsError> {
    let name = value.text()?;
    TimeZone::get(&name).ok().filter(|zone| zone.iana_name().is_some()).ok_or_else(|| {
        let zones: Vec<_> = jiff::tz::db().available().collect();
        value.error(format!(
            "there is no time zone {}. {}",
            quoted(&name),
            did_you_mean(&name, zones.iter().map(|zone| zone.as_str()))
        ))
    })
}
