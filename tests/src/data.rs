//! Files for tests: made on the spot, or real recordings if the machine has them.

use std::io::Write;
use std::path::PathBuf;

use tempfile::TempDir;

/// A real recording from the folder that `FOGLINE_DATA` names. Without that, the test is skipped, and says so.
pub fn real_data(file: &str) -> Option<PathBuf> {
    let Some(folder) = std::env::var_os("FOGLINE_DATA").filter(|folder| !folder.is_empty()) else {
        let test = std::thread::current();
        // Not `eprintln!`, which the test runner would hide.
        let _ = writeln!(
            std::io::stderr(),
            "SKIPPED {}: set FOGLINE_DATA to a folder with {file}",
            test.name().unwrap_or("a test")
        );
        return None;
    };
    let path = PathBuf::from(folder).join(file);
    assert!(path.exists(), "FOGLINE_DATA is set, but there is no {}", path.display());
    Some(path)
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
