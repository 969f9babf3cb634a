//! `backup`: copies a state folder.

use std::path::PathBuf;

use clap::Args;
use fogline_host::failure::Failure;
use fogline_host::wording::{byte_size, listed};

use super::archive_flags::ArchiveFlags;
use crate::deployment_file::OwnFiles;
use crate::store::back_up;

#[derive(Args)]
pub(super) struct BackupCommand {
    #[command(flatten)]
    archive: ArchiveFlags,
    /// The folder to create. It is a state folder too, for `run` and `export`
    #[arg(value_name = "COPY")]
    copy: PathBuf,
}

impl BackupCommand {
    pub fn execute(self) -> Result<(), Failure> {
        let settings = OwnFiles(&self.archive.folder()?).settings();
        let copy = back_up(&self.archive.open()?, &settings, &self.copy)?;
        super::print(format_args!(
            "{} holds {}, in {}\n",
            self.copy.display(),
            listed(copy.tasks.iter().map(String::as_str)),
            byte_size(copy.bytes)
        ))
    }
}
