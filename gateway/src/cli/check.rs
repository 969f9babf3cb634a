//! `check`

use std::collections::BTreeSet;
use std::fmt;
use std::fmt::{Display, Formatter};
use std::path::PathBuf;

use clap::Args;
use fogline_core::cable::BoardModel;
use fogline_core::kinds::chain::Scorer;
use fogline_core::{Capacity, Key};
use fogline_engine::kinds::chain::ChainSettings;
use fogline_engine::task::TaskPlan;
use fogline_host::boards::misfit;
use fogline_host::failure::Failure;
use fogline_host::settings::duration_text;
use fogline_host::wording::{Table, byte_size, listed};
use tracing::warn;

use crate::access::oversights;
use crate::deployment_file::DeploymentFile;

#[derive(Args)]
pub(super) struct Check {
    /// The deployment file
    deployment: PathBuf,
}

impl Check {
    pub fn execute(self) -> Result<(), Failure> {
        let config = DeploymentFile::load(&self.deployment)?;
        config.warnings.iter().for_each(|warning| warn!("{warning}"));
        oversights(&config, jiff::Timestamp::now()).iter().for_each(|it| warn!("{it}"));
        // Only a warning, since the file may be meant for another machine.
        let token = config.http.as_ref().and_then(|http| http.token().err());
        for lack in config.broker.checked_address().err().into_iter().chain(token) {
            warn!("`run` would not start here: {lack}");
        }
        for task in &config.deployment.tasks {
            let trial =
                task.chain().map_or_else(|| task.check_site_models(), |it| it.check_models());
            if let Some(no_runtime) = trial? {
                warn!("the models' shapes were not checked, since {no_runtime}");
            }
        }
        super::print(fmt::from_fn(|f| describe(f, &config, self.deployment.display())))
    }
}

fn describe(f: &mut Formatter<'_>, config: &DeploymentFile, path: impl Display) -> fmt::Result {
    let deployment = &config.deployment;
    writeln!(f, "{path} is valid: deployment {}, on {}", deployment.name, config.broker)?;
    for gateway in &deployment.gateways {
        let tasks = listed(gateway.tasks.iter().map(String::as_str));
        writeln!(f, "Gateway {} runs {tasks}", gateway.name)?;
    }
    deployment.tasks.iter().try_for_each(|task| match task.chain() {
        Some(chain) => describe_chain(f, &task.name, chain),
        None => describe_task(f, task),
    })
}

fn describe_chain(f: &mut Formatter<'_>, task: &str, chain: &ChainSettings) -> fmt::Result {
    let names = chain.stages.iter().map(|stage| stage.role.name.as_str());
    let (stages, scheduler) = (names.collect::<Vec<_>>().join(" → "), chain.method_name());
    writeln!(
        f,
        "\nTask {task} passes items through {stages}, by scheduler {scheduler}. `plan` prints its schedule"
    )?;
    let mut table = Table::new("<<<<");
    table.row(["device", "sources", "stages", "needs"]);
    for device in chain.devices() {
        let role = chain.role(task, device);
        let sources =
            role.sources.iter().map(|it| role.source_names[usize::from(it.source)].as_str());
        let needs = role.stages.iter().filter_map(|stage| match &stage.recipe.scorer {
            Scorer::Model(_) => Some("ONNX Runtime".to_owned()),
            Scorer::Program(name) => Some(format!("[programs.{name}]")),
            Scorer::Feature | Scorer::Change => None,
        });
        let needs: BTreeSet<String> = needs.collect();
        let stages = role.stages.iter().map(|stage| stage.name.as_str());
        table.row([
            device,
            &listed(sources),
            &listed(stages),
            &listed(needs.iter().map(String::as_str)),
        ]);
    }
    table.fmt(f)
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

fn describe_task(f: &mut Formatter<'_>, task: &TaskPlan) -> fmt::Result {
    let [period, wait] = [
        task.schedule.period_us,
        if task.fusion().is_some() {
            task.schedule.wait_us
        } else {
            task.schedule.local_deadline_us(Key(0))
        },
    ]
    .map(duration_text);
    let classes = listed(task.classes().iter().map(|(_, name)| name));
    writeln!(
        f,
        "\nTask {} decides among {classes} by method {}, every {period} and within {wait}",
        task.name,
        task.method_name()
    )?;
    if let Some(settings) = task.fusion() {
        settings.describe(f, task.schedule.period_us)?;
    }
    let mut table = Table::new("<>><<");
    table.row([
        "device",
        "memory as an agent",
        "as a board",
        "features",
        if task.fusion().is_some() { "" } else { "listens to" },
    ]);
    for device in &task.roles {
        let role = device.role().ok_or(fmt::Error)?;
        let agent = byte_size(role.memory_bytes(Capacity::HOST).into());
        let smallest = BoardModel::ALL.iter().find(|model| misfit(&role, **model).is_none());
        let board = smallest.map_or_else(
            || if role.given().count() > 0 { "needs ONNX" } else { "too large" }.to_owned(),
            |model| {
                format!(
                    "{} on a {}",
                    byte_size(role.memory_bytes(model.capacity).into()),
                    model.name
                )
            },
        );
        table.row([
            &device.device,
            &agent,
            &board,
            &listed(distinct(role.sensors())),
            &listed(role.neighbours()),
        ]);
    }
    table.fmt(f)
}
