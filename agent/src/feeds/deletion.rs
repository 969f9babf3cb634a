//! Deletes a folder's pictures once their items are decided.
//!
//! It has a thread of its own, since a network mount may block and the watcher waits to hand over.

use std::path::PathBuf;
use std::sync::mpsc;
use std::sync::mpsc::{Receiver, Sender};
use std::{fs, io, thread};

use fogline_host::logging::Throttle;
use tracing::warn;

use super::seen::FileVersion;

/// The file that an item was read from. It stays in its folder if this is dropped.
#[derive(Clone, Debug)]
pub struct TakenFile {
    path: PathBuf,
    version: FileVersion,
    requests: Sender<(PathBuf, FileVersion)>,
}

impl TakenFile {
    /// Has it deleted soon, unless it has been written to since.
    pub fn delete(self) {
        // The thread runs for as long as there is a sender.
        let _ = self.requests.send((self.path, self.version));
    }
}

pub(super) struct Deleter {
    requests: Sender<(PathBuf, FileVersion)>,
    deleted: Receiver<FileVersion>,
}

impl Deleter {
    pub fn start() -> io::Result<Self> {
        let ((requests, requested), (report, deleted)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new()
            .name("deleting".to_owned())
            .spawn(move || run(requested, &report))?;
        Ok(Self { requests, deleted })
    }

    pub fn taken(&self, path: PathBuf, version: FileVersion) -> TakenFile {
        TakenFile { path, version, requests: self.requests.clone() }
    }

    /// The files that have gone since it was last asked.
    pub fn deleted(&self) -> impl Iterator<Item = FileVersion> {
        self.deleted.try_iter()
    }
}

fn run(requested: Receiver<(PathBuf, FileVersion)>, report: &Sender<FileVersion>) {
    let mut throttle = Throttle::default();
    for (path, version) in requested.into_iter().filter(|(path, version)| version.is_at(path)) {
        match fs::remove_file(&path) {
            Ok(()) => _ = report.send(version),
            Err(error) if throttle.admit().is_some() => {
                warn!("cannot delete {}: {error}", path.display())
            }
            Err(_) => {}
        }
    }
}
