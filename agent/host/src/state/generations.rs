//! A file that is replaced whole, with the generation before it kept beside it.
//!
//! At every moment of a save, at least one of the two is complete and on the disk.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::{fs, io};

use fogline_core::RestoreError;
use tracing::error;

use super::folder::StateFolder;
use crate::failure::Failure;

/// `NAME` and `NAME.previous` in a state folder.
#[derive(Clone, Copy, Debug)]
pub struct Generations<'a> {
    pub folder: &'a StateFolder,
    /// The name of the newer.
    pub name: &'a str,
}

impl Generations<'_> {
    fn previous(&self) -> String {
        format!("{}.previous", self.name)
    }

    /// Adds a generation. After an error, the newest of the old ones is still there.
    pub fn save(&self, bytes: &[u8]) -> io::Result<()> {
        let [draft, current, previous] =
            [&format!("{}.new", self.name), self.name, &self.previous()]
                .map(|name| self.folder.file(name));
        let written = File::create(&draft)
            .and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
        written.inspect_err(|_| _ = fs::remove_file(&draft))?;
        match fs::rename(&current, previous) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => fs::rename(draft, current).and_then(|()| self.folder.sync()),
        }
    }

    /// The newest generation that `restore` takes. Those that it does not are set aside, loudly.
    ///
    /// A file that may well be whole, but cannot be read here, is an error, so that it is not lost.
    pub fn load<T>(
        &self,
        mut restore: impl FnMut(&[u8]) -> Result<T, RestoreError>,
    ) -> Result<Option<T>, Failure> {
        for (name, next) in [
            (self.name, "the generation before it is used"),
            (&self.previous(), "what it held is lost"),
        ] {
            let path = self.folder.file(name);
            let cause = match fs::read(&path).map(|bytes| restore(&bytes)) {
                Ok(Ok(restored)) => return Ok(Some(restored)),
                Ok(Err(cause @ RestoreError::Version(_))) => {
                    return Err(Failure::Other(format!(
                        "cannot restore {}: {cause}. Upgrade Fogline",
                        path.display()
                    )));
                }
                Ok(Err(cause)) => cause.to_string(),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    return Err(Failure::Other(format!("cannot read {}: {error}", path.display())));
                }
                Err(error) => error.to_string(),
            };
            let moved = self.folder.set_aside(name);
            error!("cannot restore {}: {cause}. {moved}, and {next}", path.display());
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(file: Generations<'_>) -> Result<Option<u8>, Failure> {
        file.load(|bytes| match bytes {
            [b'v', version] => Err(RestoreError::Version((*version).into())),
            [generation] => Ok(*generation),
            _ => Err(RestoreError::Damaged),
        })
    }

    #[test]
    fn a_damaged_or_absent_generation_gives_way_to_the_one_before() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = StateFolder::lock(scratch.path()).unwrap();
        let file = Generations { folder: &folder, name: "state" };
        assert_eq!(load(file).unwrap(), None);
        (1..=3).for_each(|generation| file.save(&[generation]).unwrap());
        assert_eq!(load(file).unwrap(), Some(3));

        fs::write(folder.file("state"), "spoilt").unwrap();
        assert_eq!((load(file).unwrap(), load(file).unwrap()), (Some(2), Some(2)));
        assert_eq!(fs::read(folder.file("state.damaged")).unwrap(), b"spoilt");
        file.save(&[4]).unwrap();
        assert_eq!(fs::read(folder.file("state.previous")).unwrap(), [2]);
    }

    #[test]
    fn a_file_of_a_later_release_is_left_alone() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = StateFolder::lock(scratch.path()).unwrap();
        let file = Generations { folder: &folder, name: "state" };
        file.save(b"v\x02").unwrap();
        assert!(load(file).unwrap_err().to_string().ends_with("Upgrade Fogline"));
        assert!(folder.file("state").exists());
    }
}
