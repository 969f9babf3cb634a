//! A state folder, which serves one process at a time.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::lock::try_lock;
use crate::failure::Failure;

/// It is locked until this is dropped or the process ends, however that happens.
#[derive(Debug)]
pub struct StateFolder {
    path: PathBuf,
    /// The folder itself is what is locked, which needs no room and no right to write.
    handle: File,
}

impl StateFolder {
    /// Creates the folder if need be, and locks it.
    pub fn lock(path: &Path) -> Result<Self, Failure> {
        let unusable = |error: io::Error| {
            format!("cannot use {} as the state folder: {error}", path.display())
        };
        if path.exists() && !path.is_dir() {
            return Err(Failure::BadInput(unusable(io::ErrorKind::NotADirectory.into())));
        }
        let opened = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .and_then(|()| File::open(path));
        let handle = opened.map_err(|error| Failure::Other(unusable(error)))?;
        match try_lock(&handle) {
            Ok(()) => Ok(Self { path: path.to_owned(), handle }),
            Err(TryLockError::WouldBlock) => Err(Failure::Other(format!(
                "{} is in use by another process. Give each its own --state-dir",
                path.display()
            ))),
            Err(TryLockError::Error(error)) => Err(Failure::Other(unusable(error))),
        }
    }

    /// The path of a file in it.
    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Makes the creation and renaming of its files last.
    pub fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    /// Moves a damaged file out of the way, over any that was set aside before. Says where to, for the log.
    pub fn set_aside(&self, name: &str) -> String {
        let aside = self.file(&format!("{name}.damaged"));
        match fs::rename(self.file(name), &aside) {
            Ok(()) => format!("It is set aside as {}", aside.display()),
            Err(error) => format!("It could not be set aside: {error}"),
        }
    }
}
