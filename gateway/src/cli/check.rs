//! `check`

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use clap::Args;
use fogline_agent::internal::{Failure, listed};
use fogline_core::{Capacity, Key};
use tracing::warn;

use crate::deployment::{Broker, Deployment, TaskPlan, duration_text};
use crate::report::{Table, byte_size};

#[derive(Args)]
pub(super) struct Check {
    /// The deployment file
    deployment: PathBuf,
}

impl Check {
    pub fn execute(self) -> Result<(), Failure> {
        let deployment = Deployment::load(&self.deployment)?;
        deployment.warnings.iter().for_each(|warning| warn!("{warning}"));
        super::print(fmt::from_fn(|f| describe(f, &deployment, self.deployment.display())))
    }
}

fn describe(f: &mut Formatter<'_>, deployment: &Deployment, path: impl Display) -> fmt::Result {
    write!(f, "{path} is valid: deployment {}, on ", deployment.name)?;
    match &deployment.broker {
        Broker::Embedded(listen) => writeln!(f, "the embedded broker at {listen}")?,
        Broker::External(address) => writeln!(f, "the broker at {address}")?,
    }
    deployment.tasks.iter().try_for_each(|task| describe_task(f, task))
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
        let [agent, board] = [Capacity::HOST, Capacity::BOARD].map(|capacity| {
            role.fit(capacity, capacity.memory_bytes)
                .map_or_else(|_| "too large".to_owned(), |bytes| byte_size(bytes.into()))
        });
        table.row([
            &device.device,
            &agent,
            &board,
            &listed(role.features()),
            &listed(role.neighbours()),
        ]);
    }
    table.fmt(f)
}
