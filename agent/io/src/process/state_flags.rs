//! The flags that say where a `run` keeps its state.

use std::path::PathBuf;

use clap::Args;
use fogline_host::failure::Failure;
use fogline_host::state::StateHome;
use tracing::info;

#[derive(Args)]
pub struct StateFlags {
    /// Keep the state in this folder, and go on from what it has [default: under $XDG_STATE_HOME/fogline, or ~/.local/state/fogline]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Keep nothing: all that is learned ends with this process
    #[arg(long, conflicts_with = "state_dir")]
    no_state: bool,
}

impl StateFlags {
    /// The folder to use, if any, which it logs. `default` picks the program's own in the home.
    pub fn folder(
        &self,
        default: impl FnOnce(&StateHome) -> PathBuf,
    ) -> Result<Option<PathBuf>, Failure> {
        if self.no_state {
            info!("with --no-state, all that is learned ends with this process");
            return Ok(None);
        }
        let folder = self.state_dir.clone().or_else(|| StateHome::find().as_ref().map(default));
        let folder = folder.ok_or_else(|| {
            let advice = "Name one with --state-dir, or keep nothing with --no-state";
            Failure::BadInput(format!("{}. {advice}", StateHome::UNKNOWN))
        })?;
        info!("the state folder is {}", folder.display());
        Ok(Some(folder))
    }
}
