//! A file that replaces the old one only once it is whole, and never replaces an input.

use std::fs::{File, Permissions};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use fogline_host::failure::Failure;
use tempfile::TempPath;

pub(crate) struct OutputFile {
    path: PathBuf,
    /// What is being written, and the file to rename it to. A pipe or a terminal has neither.
    draft: Option<(TempPath, PathBuf)>,
}

impl OutputFile {
    pub fn create<'a>(
        path: &Path,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<(Self, File), Failure> {
        let refuse =
            |cause: String| Failure::BadInput(format!("cannot write {}: {cause}", path.display()));
        let existing = fs::metadata(path).ok();
        let identity = |file: &fs::Metadata| (file.dev(), file.ino());
        let is_input = |file| {
            inputs
                .into_iter()
                .filter_map(|input| fs::metadata(input).ok())
                .any(|input| identity(&input) == identity(file))
        };
        if existing.as_ref().is_some_and(is_input) {
            return Err(refuse("it is one of the inputs. Choose another name".to_owned()));
        }
        let open = || -> io::Result<_> {
            // Through the same descriptor, or the report would be written over it.
            let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
            if existing.as_ref().is_some_and(|file| {
                stdout.metadata().is_ok_and(|out| identity(&out) == identity(file))
            }) {
                return Ok((stdout, None));
            }
            if path.starts_with("/dev/fd")
                || path.starts_with("/dev/stderr")
                || existing.as_ref().is_some_and(|file| !file.is_file())
            {
                return Ok((File::options().append(true).open(path)?, None));
            }
            let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let folder = target.parent().unwrap_or(Path::new("/"));
            // Asked first, so that the error names the folder and not a temporary file.
            fs::metadata(folder)?;
            let permissions =
                existing.as_ref().map_or(Permissions::from_mode(0o666), fs::Metadata::permissions);
            let (file, draft) =
                tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?.into_parts();
            Ok((file, Some((draft, target))))
        };
        let (file, draft) = open().map_err(|error| refuse(error.to_string()))?;
        Ok((Self { path: path.to_owned(), draft }, file))
    }

    pub fn failure(&self, error: &io::Error) -> Failure {
        Failure::writing(self.path.display(), error)
    }

    /// Puts the file in its place. Dropping it instead leaves the old one as it was.
    pub fn commit(mut self) -> Result<(), Failure> {
        self.draft
            .take()
            .map_or(Ok(()), |(draft, target)| draft.persist(target))
            .map_err(|failed| self.failure(&failed.error))
    }
}
