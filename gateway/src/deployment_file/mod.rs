//! The deployment file: the engine's deployment, and where its broker and its page are.

mod access_folder;
mod broker;
mod holder;
mod home_assistant;
mod http;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use fogline_engine::deployment::Deployment;
use fogline_host::settings::{Checked, Document, Field, Override, Table, TableOr};
use fogline_host::wording::{did_you_mean, listed, quoted};
use serde::Deserialize;

pub(crate) use self::access_folder::{AUTHORITY, AccessFolder, KEY, PASSWORD, put};
pub(crate) use self::broker::Broker;
use self::broker::BrokerTable;
pub(crate) use self::holder::Holder;
use self::home_assistant::{HomeAssistantTable, read_prefix};
pub(crate) use self::http::HttpSettings;
use self::http::HttpTable;

/// The keys at the top of the file that the engine does not read.
#[derive(Deserialize)]
struct FileTable {
    broker: Field<BrokerTable>,
    http: Field<HttpTable>,
    home_assistant: Option<TableOr<HomeAssistantTable, bool>>,
}

/// A deployment file that has passed every check.
#[derive(Clone, Debug)]
pub(crate) struct DeploymentFile {
    pub deployment: Arc<Deployment>,
    pub broker: Broker,
    /// `None` if HTTP is not served.
    pub http: Option<HttpSettings>,
    /// What some gateways have in its place, by name.
    own_http: BTreeMap<String, HttpSettings>,
    /// The prefix of its discovery topics, unless it is not to be told of the deployment.
    pub home_assistant: Option<String>,
    /// What is allowed, but probably not meant.
    pub warnings: Vec<String>,
}

impl DeploymentFile {
    pub fn load(path: &Path) -> Checked<Self> {
        Self::from_document(&Document::load(path)?)
    }

    pub fn from_document(document: &Document) -> Checked<Self> {
        let mut top = document.root();
        let table: FileTable = top.take()?;
        let deployment = Deployment::read(top.clone())?;
        let mut warnings = Vec::new();
        let broker = Broker::read(table.broker.get(), &deployment.name, &mut warnings)?;
        for task in Deployment::tasks_in(&top)?.iter().filter(|_| broker.listen.is_some()) {
            if deployment.task(task.key()).is_some_and(|it| deployment.tasks[it].shape.sites_decide)
            {
                let risk = "sites go on deciding without the gateway, but the embedded broker goes down with it. Set `url` under [broker] to one that runs by itself";
                warnings.push(task.error(risk).to_string());
            }
        }
        warnings.extend(unfit_for_nats(&deployment, &broker));
        Ok(Self {
            http: table.http.try_map(HttpSettings::read)?,
            own_http: read_gateways(&top.child("gateways"), &broker)?,
            home_assistant: read_prefix(table.home_assistant.as_ref())?,
            deployment: Arc::new(deployment),
            broker,
            warnings,
        })
    }

    /// What `--gateway` picks out of the whole.
    pub fn of_gateway(mut self, name: Option<&str>) -> Result<Self, String> {
        let deployment = self.deployment.of_gateway(name)?;
        let http = name.and_then(|name| self.own_http.remove(name)).or(self.http);
        Ok(Self { deployment, http, ..self })
    }

    /// The deployment with only one of its tasks, whose keys are overridden.
    pub fn of_one_task(
        mut document: Document,
        task: Option<&str>,
        overrides: &[Override],
    ) -> Checked<Self> {
        // The whole file is checked, but a key that is overridden need not be right in it.
        let mut top = document.root();
        top.take::<FileTable>()?;
        let names: Vec<String> =
            Deployment::tasks_in(&top)?.iter().map(|task| task.key().to_owned()).collect();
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
        let file = Self::from_document(&document)?;
        Ok(Self {
            deployment: Arc::new(Arc::unwrap_or_clone(file.deployment).with_only(name)),
            ..file
        })
    }
}

/// The `http` of each gateway that has its own.
fn read_gateways(table: &Table<'_>, broker: &Broker) -> Checked<BTreeMap<String, HttpSettings>> {
    if table.is_set() && broker.listen.is_some() {
        return Err(table.error(
            "several gateways need a broker that is none of them. Set `url` under [broker]",
        ));
    }
    let mut own = BTreeMap::new();
    for gateway in table.children() {
        if let Some(http) = gateway.child("http").parse()? {
            own.insert(gateway.key().to_owned(), HttpSettings::read(&http)?);
        }
    }
    Ok(own)
}

/// A warning, if the broker is a cluster and NATS would not take one of the names.
fn unfit_for_nats(deployment: &Deployment, broker: &Broker) -> Option<String> {
    let tasks =
        deployment.tasks.iter().flat_map(|task| task.shape.deciding_names().chain([&*task.name]));
    let others = deployment.devices.iter().chain(deployment.gateways.iter().map(|it| &it.name));
    let names = tasks.chain(others.chain([&deployment.name]).map(String::as_str));
    let unfit =
        BTreeSet::from_iter(names.filter(|name| name.contains('.') || ["*", ">"].contains(name)));
    (broker.address.nodes().len() > 1 && !unfit.is_empty()).then(|| {
        format!("if the cluster is NATS, rename {}: it takes no dot in a topic, and reads * and > as wildcards", listed(unfit))
    })
}
