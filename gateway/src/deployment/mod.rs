//! The deployment file: read, checked, and turned into what each task and device must do.

mod boards;
mod broker;
mod choice;
mod classes;
mod columns;
mod feature;
mod gateways;
mod http;
mod model;
mod recording;
mod site_model;
mod store;
mod task;
mod teachers;
#[cfg(test)]
mod tests;
mod windows;

use std::collections::BTreeSet;
use std::path::Path;

use fogline_agent::internal::{Layout, did_you_mean, listed, quoted};
use jiff::tz::TimeZone;

pub(crate) use broker::Broker;
pub(crate) use choice::stored_by_name;
pub(crate) use classes::Classes;
pub(crate) use columns::{ColumnName, Columns, TimeColumns};
pub(crate) use feature::{FeatureSettings, columns_of};
pub(crate) use fogline_agent::internal::{
    Cell, Document, MAX_TEXT_BYTES, Origin, Override, Section, SettingsError as DeploymentError,
    Value, duration_text,
};
pub(crate) use http::HttpSettings;
pub(crate) use model::{MODEL_KEYS, read_model};
pub(crate) use site_model::SiteModel;
pub(crate) use store::StoreSettings;
pub(crate) use task::{DeviceRole, Kind, SCHEDULE_KEYS, TaskPlan, group_by_device};

/// The most tasks in a deployment.
const MAX_TASKS: usize = 256;

/// A deployment that has passed every check.
#[derive(Clone, Debug)]
pub(crate) struct Deployment {
    pub name: String,
    pub broker: Broker,
    /// `None` if HTTP is not served.
    pub http: Option<HttpSettings>,
    pub store: StoreSettings,
    /// The prefix of its discovery topics, unless it is not to be told of the deployment.
    pub home_assistant: Option<String>,
    /// Of times of day, and of recorded times that have no offset.
    pub time_zone: TimeZone,
    /// How the recordings of a replay are written.
    pub layout: Layout,
    /// By name, so that the order in the file changes nothing.
    pub tasks: Vec<TaskPlan>,
    pub lookouts: Vec<teachers::Lookout>,
    /// The names of all the tasks' devices, sorted.
    pub devices: Vec<String>,
    /// By name. With none, one gateway runs every task.
    pub gateways: Vec<gateways::GatewayPlan>,
    /// `None` if it is whole.
    share: Option<gateways::Share>,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<String>,
}

impl Deployment {
    pub fn load(path: &Path) -> Result<Self, DeploymentError> {
        Self::from_document(&Document::load(path)?)
    }

    /// The deployment with only one of its tasks, whose keys are overridden.
    pub fn of_one_task(
        mut document: Document,
        task: Option<&str>,
        overrides: &[Override],
    ) -> Result<Self, DeploymentError> {
        // The whole file is checked, but a key that is overridden need not be right in it.
        let names: Vec<String> =
            Self::tasks_in(&Self::top(&document)?)?.map(|task| task.key().to_owned()).collect();
        let choices = || names.iter().map(String::as_str);
        let name = match (task, &names[..]) {
            (None, [only]) => only,
            (None, _) => {
                let cause = format!(
                    "there are several tasks. Choose one with --task: {}",
                    listed(choices())
                );
                return Err(document.root().error(cause));
            }
            (Some(name), _) if choices().any(|known| known == name) => name,
            (Some(name), _) => {
                let cause =
                    format!("there is no task {}. {}", quoted(name), did_you_mean(name, choices()));
                return Err(document.root().error(cause));
            }
        };
        overrides.iter().try_for_each(|change| document.set(&["tasks", name], change))?;
        let mut deployment = Self::from_document(&document)?;
        deployment.tasks.retain(|task| task.name == name);
        deployment.lookouts.clear();
        deployment.devices = devices_of(&deployment.tasks);
        Ok(deployment)
    }

    pub fn from_document(document: &Document) -> Result<Self, DeploymentError> {
        let top = Self::top(document)?;
        let name = top.require("name", "\"office\"")?.name()?;
        let mut warnings = Vec::new();
        let broker = Broker::read(top.get("broker"), &name, &mut warnings)?;
        let time_zone = top.or("time_zone", TimeZone::UTC, read_time_zone)?;
        let mut tasks: Vec<TaskPlan> = Vec::new();
        let values = Vec::from_iter(Self::tasks_in(&top)?);
        let read = |value: &Value, window_bytes| {
            let time_zone = time_zone.iana_name().unwrap_or("UTC");
            TaskPlan::read(value, task::Surroundings { time_zone, window_bytes })
        };
        for value in &values {
            let task = read(value, windows::BUDGET_BYTES)?;
            if let Some(twin) = tasks.iter().find(|other| other.id == task.id) {
                let (a, b) = (quoted(&task.name), quoted(&twin.name));
                return Err(value
                    .error(format!("the names {a} and {b} hash to the same task id. Rename one")));
            }
            if task.peers().is_some() && broker.listen.is_some() {
                let risk = "sites go on deciding without the gateway, but the embedded broker goes down with it. Set `url` under [broker] to one that runs by itself";
                warnings.push(value.error(risk).to_string());
            }
            tasks.push(task);
        }
        warnings.extend(windows::ration(&mut tasks, &values, read)?);
        tasks.sort_by(|a, b| a.name.cmp(&b.name));
        let lookouts = teachers::appoint(&tasks)?;
        if let Some(table) = top.get("boards") {
            boards::check(table, tasks.iter().chain(lookouts.iter().map(|it| &it.plan)))?;
        }
        let mut deployment = Self {
            name,
            broker,
            http: top.get("http").map(HttpSettings::read).transpose()?,
            time_zone,
            layout: recording::read_layout(top.get("recording"))?,
            store: StoreSettings::read(top.get("store"))?,
            home_assistant: crate::home_assistant::read_prefix(top.get("home_assistant"))?,
            devices: devices_of(tasks.iter().chain(lookouts.iter().map(|it| &it.plan))),
            tasks,
            lookouts,
            gateways: Vec::new(),
            share: None,
            warnings,
        };
        deployment.gateways =
            top.or("gateways", Vec::new(), |it| gateways::read(it, &deployment))?;
        deployment.warnings.extend(gateways::unfit_for_nats(&deployment));
        Ok(deployment)
    }

    fn top(document: &Document) -> Result<Section<'_>, DeploymentError> {
        document.root().section(&[
            "name",
            "time_zone",
            "broker",
            "gateways",
            "http",
            "home_assistant",
            "store",
            "recording",
            "boards",
            "tasks",
        ])
    }

    fn tasks_in<'a>(
        top: &Section<'a>,
    ) -> Result<impl Iterator<Item = &'a Value> + use<'a>, DeploymentError> {
        let tasks = top
            .get("tasks")
            .ok_or_else(|| top.error("there is no task. Add one, such as [tasks.occupancy]"))?;
        Ok(tasks.entries(1..=MAX_TASKS)?.iter())
    }

    /// See [`TaskPlan::as_raw`].
    pub fn as_raw(&self) -> Self {
        Self { tasks: self.tasks.iter().map(TaskPlan::as_raw).collect(), ..self.clone() }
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

fn read_time_zone(value: &Value) -> Result<TimeZone, DeploymentError> {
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
