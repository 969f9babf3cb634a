//! The flags by which `export` and `backup` find a gateway's state folder.

use std::path::{Path, PathBuf};

use clap::Args;
use fogline_core::wire::Topic;
use fogline_host::failure::Failure;
use fogline_host::state::StateHome;

use crate::deployment_file::DeploymentFile;
use crate::store::Archive;

#[derive(Args)]
pub(super) struct ArchiveFlags {
    /// The folder of a gateway, which may be running [default: the one that `run` has made by default]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["deployment", "gateway"])]
    state_dir: Option<PathBuf>,
    /// Use the default folder of this deployment, given by its file or its name
    #[arg(long, value_name = "DEPLOYMENT")]
    deployment: Option<PathBuf>,
    /// Use the default folder of this one of a deployment's [gateways]
    #[arg(long, value_name = "NAME")]
    gateway: Option<String>,
}

impl ArchiveFlags {
    pub fn open(&self) -> Result<Archive, Failure> {
        Archive::open(&self.folder()?)
    }

    pub fn folder(&self) -> Result<PathBuf, Failure> {
        self.state_dir.clone().map_or_else(|| self.default_folder(), Ok)
    }

    fn default_folder(&self) -> Result<PathBuf, Failure> {
        let home = StateHome::find().ok_or_else(|| {
            Failure::BadInput(format!("{}. Name one with --state-dir", StateHome::UNKNOWN))
        })?;
        let deployment = self.deployment.as_deref().map(deployment_name).transpose()?;
        let folders = home.existing_gateways(deployment.as_deref(), self.gateway.as_deref());
        let (place, others) = (home.path().display(), home.existing_gateways(None, None));
        let choices = |folders: &[PathBuf]| -> String {
            folders.iter().map(|it| format!("\n  --state-dir {}", it.display())).collect()
        };
        Err(Failure::BadInput(match &folders[..] {
            [only] => return Ok(only.clone()),
            [] if others.is_empty() => format!(
                "no gateway has kept its state in {place}. Name the folder that `run` was given as --state-dir"
            ),
            [] => format!(
                "no such gateway has kept its state in {place}. These have:{}",
                choices(&others)
            ),
            _ => format!(
                "several gateways have kept their state in {place}. Choose by --deployment and --gateway, or give one of:{}",
                choices(&folders)
            ),
        }))
    }
}

fn deployment_name(given: &Path) -> Result<String, Failure> {
    let is_name = |text: &&str| Topic::allows_name(text) && !text.ends_with(".toml");
    match given.to_str().filter(is_name) {
        Some(name) if !given.is_file() => Ok(name.to_owned()),
        _ => Ok(DeploymentFile::load(given)?.deployment.name.clone()),
    }
}
