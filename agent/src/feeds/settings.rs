//! A `[sources.NAME]` of the device file.

use std::path::PathBuf;

use fogline_host::settings::{Section, SettingsError, Value};
use fogline_host::wording::quoted;

use super::stream_url::StreamUrl;

/// Each kind's keys, of which the first names the kind.
const KINDS: [&[&str]; 3] =
    [&["folder", "delete", "existing"], &["video", "loop", "width"], &["recording"]];

/// Where one source's items come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedSettings(pub(super) FeedKind);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum FeedKind {
    Recording(PathBuf),
    Folder(FolderSettings),
    Video(VideoSettings),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct FolderSettings {
    pub path: PathBuf,
    pub deletes: bool,
    pub takes_existing: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct VideoSettings {
    pub input: VideoInput,
    pub width: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum VideoInput {
    File { path: PathBuf, loops: bool },
    Camera(PathBuf),
    Stream(StreamUrl),
}

impl FeedSettings {
    pub(crate) fn is_video(&self) -> bool {
        matches!(self.0, FeedKind::Video(_))
    }

    /// A feed that plays a recording's rows.
    pub fn recording(path: impl Into<PathBuf>) -> Self {
        Self(FeedKind::Recording(path.into()))
    }

    pub(crate) fn read(entry: &Value) -> Result<Self, SettingsError> {
        let section = entry.section(&KINDS.concat())?;
        let mut named = KINDS.iter().filter_map(|keys| section.get(keys[0]));
        let (Some(place), None) = (named.next(), named.next()) else {
            let name = quoted(entry.key());
            return Err(entry.error(format!(
                "source {name} needs exactly one of `folder`, `video` and `recording`"
            )));
        };
        for keys in KINDS.iter().filter(|keys| keys[0] != place.key()) {
            if let Some(stray) = keys.iter().find_map(|key| section.get(key)) {
                return Err(stray.error(format!(
                    "`{}` is for a {}, not a {}. Remove it",
                    stray.key(),
                    keys[0],
                    place.key()
                )));
            }
        }
        Ok(Self(match place.key() {
            "folder" => FeedKind::Folder(FolderSettings {
                path: local_path(place)?,
                deletes: section.or("delete", false, Value::flag)?,
                takes_existing: section.or("existing", false, Value::flag)?,
            }),
            "video" => FeedKind::Video(VideoSettings {
                input: VideoInput::read(place, &section)?,
                width: section.get("width").map(|width| width.count(16..=8_192)).transpose()?,
            }),
            _ => FeedKind::Recording(local_path(place)?),
        }))
    }
}

impl VideoInput {
    fn read(place: &Value, section: &Section<'_>) -> Result<Self, SettingsError> {
        let text = place.long_text()?;
        let live = if StreamUrl::resembles(&text) {
            Self::Stream(text.parse().map_err(|cause| place.error(cause))?)
        } else if text.starts_with("/dev/video") || text.starts_with("/dev/v4l/") {
            Self::Camera(text.into())
        } else {
            return Ok(Self::File {
                path: place.path()?,
                loops: section.or("loop", false, Value::flag)?,
            });
        };
        match section.get("loop") {
            Some(stray) => {
                Err(stray.error("`loop` is for a file, not a camera or a stream. Remove it"))
            }
            None => Ok(live),
        }
    }
}

/// A path appears in errors, so a misplaced URL must not become one.
fn local_path(place: &Value) -> Result<PathBuf, SettingsError> {
    if StreamUrl::resembles(&place.long_text()?) {
        return Err(place
            .error(format!("`{}` must be a path, not a URL. A stream is a `video`", place.key())));
    }
    place.path()
}
