//! The files that a replay writes.

mod decisions;
mod html;
mod series;

pub(crate) use self::decisions::DecisionsFile;
pub(crate) use self::html::{HtmlFile, HtmlRecorder};
