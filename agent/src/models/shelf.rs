//! Where fetched models wait for the next start.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use fogline_core::internal::ModelFile;
use tracing::warn;

use super::Models;

/// What comes off it is checked by its hash, so it need not guard against damage.
pub trait Shelf {
    /// A file, if it was kept.
    fn get(&self, file: &ModelFile) -> Option<Vec<u8>>;

    /// Keeps a new one of the files that are `in_use`, and lets go of those that are not.
    fn put(&self, file: &ModelFile, in_use: &Models);
}

/// Keeps nothing.
#[derive(Clone, Copy, Debug)]
pub struct NoShelf;

impl Shelf for NoShelf {
    fn get(&self, _: &ModelFile) -> Option<Vec<u8>> {
        None
    }

    fn put(&self, _: &ModelFile, _: &Models) {}
}

/// Has these from the start, and keeps no others.
impl Shelf for Models {
    fn get(&self, file: &ModelFile) -> Option<Vec<u8>> {
        Self::get(self, file).map(|bytes| bytes.to_vec())
    }

    fn put(&self, _: &ModelFile, _: &Models) {}
}

/// `models/` in a state folder.
pub(crate) struct FolderShelf(PathBuf);

impl FolderShelf {
    pub fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("models"))
    }

    fn path(&self, file: &ModelFile) -> PathBuf {
        self.0.join(format!("{file}.onnx"))
    }

    fn write(&self, file: &ModelFile, in_use: &Models) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        for entry in fs::read_dir(&self.0)? {
            let path = entry?.path();
            let is_ours = path.file_stem().is_some_and(|stem| stem.len() == 2 * file.hash.len());
            if is_ours && !in_use.keys().any(|used| self.path(used) == path) {
                fs::remove_file(path)?;
            }
        }
        in_use.get(file).map_or(Ok(()), |bytes| fs::write(self.path(file), bytes))
    }
}

impl Shelf for FolderShelf {
    fn get(&self, file: &ModelFile) -> Option<Vec<u8>> {
        let path = self.path(file);
        path.metadata().ok().filter(|kept| kept.len() == u64::from(file.bytes))?;
        fs::read(path).ok()
    }

    fn put(&self, file: &ModelFile, in_use: &Models) {
        if let Err(error) = self.write(file, in_use) {
            let folder = self.0.display();
            warn!("cannot keep a model in {folder}: {error}. The next start will fetch it again");
        }
    }
}
