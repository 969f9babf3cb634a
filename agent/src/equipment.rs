//! What a device has beside its sensors.

use std::path::PathBuf;

use crate::chain::FeedSettings;
use crate::device_file::DeviceFile;
use crate::models::{FolderShelf, NoShelf, Shelf};

/// The default has nothing.
#[derive(Clone, Default)]
pub struct Equipment {
    /// Its programs and feeds.
    pub file: DeviceFile,
    /// The recording of every source that the file does not name.
    pub play: Option<PathBuf>,
    /// Where it may keep models.
    pub state_dir: Option<PathBuf>,
}

impl Equipment {
    pub(crate) fn feed_of(&self, source: &str) -> Option<FeedSettings> {
        let played = || self.play.as_deref().map(FeedSettings::recording);
        self.file.sources.get(source).cloned().or_else(played)
    }

    pub(crate) fn shelf(&self) -> Box<dyn Shelf> {
        match &self.state_dir {
            Some(folder) => Box::new(FolderShelf::new(folder)),
            None => Box::new(NoShelf),
        }
    }
}
