//! Files for tests: made on the spot, or real recordings.

use std::path::PathBuf;

use tempfile::TempDir;

fn data_folder() -> Option<PathBuf> {
    std::env::var_os("FOGLINE_DATA").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// Whether `FOGLINE_DATA` is set. Benchmarks may ask; a test must not, or it could pass untried.
pub fn has_real_data() -> bool {
    data_folder().is_some()
}

/// A real recording from the folder that `FOGLINE_DATA` names. It panics if there is none.
///
/// A test that calls it is ignored with the reason "needs FOGLINE_DATA", by which `tests/run --recordings` finds it.
#[track_caller]
pub fn real_data(file: &str) -> PathBuf {
    let Some(folder) = data_folder() else { panic!("set FOGLINE_DATA to a folder with {file}") };
    let path = folder.join(file);
    assert!(path.exists(), "FOGLINE_DATA is set, but there is no {}", path.display());
    path
}

/// A folder that is removed when it is dropped.
pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(TempDir::new().expect("a temporary folder"))
    }
}

impl Scratch {
    /// The path of a file in it.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file in it, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).expect("room for a file");
        self.path(name)
    }
}
