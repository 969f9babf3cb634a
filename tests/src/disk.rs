//! What goes wrong with files and disks.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Process;

/// What a worn card does to a file.
#[derive(Clone, Copy, Debug)]
pub enum Damage {
    /// It keeps its length.
    Zeroed,
    /// Its first third is left.
    Truncated,
    /// One bit in every 256 bytes, so that some are in a part that matters.
    Flipped,
}

impl Damage {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Zeroed, Self::Truncated, Self::Flipped];

    /// Does it.
    pub fn apply(self, file: &Path) {
        let mut bytes = fs::read(file).expect("a file to damage");
        match self {
            Self::Zeroed => bytes.fill(0),
            Self::Truncated => bytes.truncate(bytes.len() / 3),
            Self::Flipped => bytes.iter_mut().skip(9).step_by(256).for_each(|byte| *byte ^= 0x10),
        }
        fs::write(file, bytes).expect("a damaged file");
    }
}

/// A disk that takes nothing.
#[derive(Clone, Copy, Debug)]
pub enum DiskFault {
    /// No file of the process can grow, or be written to.
    Full,
    /// The folder and its files may only be read. Files that are open already do not notice.
    ReadOnly,
}

impl DiskFault {
    /// Starts a program with the fault in its state folder.
    pub fn start(self, command: &Command, folder: &Path) -> Process {
        let wrapper: &[&str] = match self {
            Self::Full => &["prlimit", "--fsize=0:"],
            // Root would write all the same.
            Self::ReadOnly if fs::metadata(folder).expect("a folder").uid() == 0 => {
                &["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
            }
            Self::ReadOnly => &["env"],
        };
        if let Self::ReadOnly = self {
            set_writable(folder, false);
        }
        let mut wrapped = Command::new(wrapper[0]);
        wrapped.args(&wrapper[1..]).arg(command.get_program()).args(command.get_args());
        Process::start(wrapped.env_remove("FOGLINE_LOG"))
    }

    /// Brings the fault on or mends it, under a running program.
    pub fn set(self, is_faulty: bool, process: &Process, folder: &Path) {
        let Self::Full = self else { return set_writable(folder, !is_faulty) };
        let limit = if is_faulty { "--fsize=0:" } else { "--fsize=unlimited:" };
        let status =
            Command::new("prlimit").args([limit, "--pid", &process.id().to_string()]).status();
        assert!(status.is_ok_and(|status| status.success()), "cannot run prlimit");
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).expect("a folder").map(|entry| entry.expect("a file").path())
}

fn set_writable(folder: &Path, is_writable: bool) {
    let mode = |read_only| Permissions::from_mode(read_only | (0o200 * u32::from(is_writable)));
    files(folder).for_each(|file| fs::set_permissions(file, mode(0o400)).expect("a new mode"));
    fs::set_permissions(folder, mode(0o500)).expect("a new mode");
}

/// Replaces a folder by a copy of another's files.
pub fn copy_folder(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    fs::create_dir(to).expect("a new folder");
    for file in files(from) {
        fs::copy(&file, to.join(file.file_name().expect("a name"))).expect("a copy");
    }
}
