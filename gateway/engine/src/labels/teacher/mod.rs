//! Teachers: a sensor, a topic or another task whose values become a task's labels.
//!
//! `settings` reads one, `rule` turns a value into a class, and `queue` turns those into intervals.

mod queue;
mod rule;
mod settings;

pub(crate) use self::queue::{LabelQueue, TeacherLabel, TeachingPeriod};
pub(crate) use self::settings::Teacher;
pub use self::settings::TeacherSource;

/// A teacher's name for one room, site or source.
pub(crate) fn for_subject(template: &str, subject: &str) -> String {
    template.replace("{each}", subject)
}
