//! Where fetched models wait for the next start.

use std::path::{Path, PathBuf};
use std::{fs, io};

use fogline_core::model::ModelFile;
use tracing::warn;

use super::Models;

/// What it returns is checked by its hash, so it need not guard against damage.
pub trait ModelCache {
    /// A file, if it was kept.
    fn get(&self, file: &ModelFile) -> Option<Vec<u8>>;

    /// Keeps a new one of the files that are `in_use`, and lets go of those that are not.
    fn put(&self, file: &ModelFile, in_use: &Models);
}

/// Keeps nothing.
#[derive(Clone, Copy, Debug)]
pub struct NoCache;

impl ModelCache for NoCache {
    fn get(&self, _: &ModelFile) -> Option<Vec<u8>> {
        None
    }

    fn put(&self, _: &ModelFile, _: &Models) {}
}

/// Has these from the start, and keeps no others.
impl ModelCache for Models {
    fn get(&self, file: &ModelFile) -> Option<Vec<u8>> {
        Self::get(self, file).map(|bytes| bytes.to_vec())
    }

    fn put(&self, _: &ModelFile, _: &Models) {}
}

/// `models/` in a state folder.
pub struct FolderCache(PathBuf);

impl FolderCache {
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

impl ModelCache for FolderCache {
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
