//! `check`: validates a deployment and describes its tasks.

use std::fmt;
use std::fmt::{Display, Formatter};
use std::path::PathBuf;

use clap::Args;
use fogline_host::failure::Failure;
use fogline_host::wording::listed;
use jiff::Timestamp;
use tracing::warn;

use crate::access::provisioning_warnings;
use crate::deployment_file::DeploymentFile;

#[derive(Args)]
pub(super) struct CheckCommand {
    /// The deployment file
    deployment: PathBuf,
}

impl CheckCommand {
    pub fn execute(self) -> Result<(), Failure> {
        let config = DeploymentFile::load(&self.deployment)?;
        config.warnings.iter().for_each(|warning| warn!("{warning}"));
        provisioning_warnings(&config, Timestamp::now()).iter().for_each(|it| warn!("{it}"));
        // Only a warning, since the file may be meant for another machine.
        let token = config.http.as_ref().and_then(|http| http.token().err());
        for lack in config.broker.checked_address().err().into_iter().chain(token) {
            warn!("`run` would not start here: {lack}");
        }
        for task in &config.deployment.tasks {
            if let Some(no_runtime) = task.settings.check_models()? {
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
    deployment.tasks.iter().try_for_each(|task| task.settings.describe(task, f))
}
