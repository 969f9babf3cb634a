//! Output files of commands. One replaces the old file only once it is complete, and never replaces
//! an input. `spreadsheet` escapes text for CSV.

mod spreadsheet;

use std::fs::{File, Permissions};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use fogline_host::failure::Failure;
use tempfile::TempPath;

pub(crate) use self::spreadsheet::{as_text, unguarded};

pub(crate) struct OutputFile {
    path: PathBuf,
    /// The temporary file and its target. `None` for a pipe or a terminal.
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
            // If the path is standard output, share its descriptor, or the report would overwrite the file.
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
            // Checked first, so that the error names the folder and not a temporary file.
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
