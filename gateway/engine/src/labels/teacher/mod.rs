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

/// A name without `{each}` and the mark that sets it off: `co2` for `{each}/co2` and `co2_{each}`.
pub(crate) fn without_subject(template: &str) -> String {
    let is_mark = |letter: char| !letter.is_alphanumeric();
    match template.split_once("{each}") {
        None => template.to_owned(),
        Some((before, "")) => before.trim_end_matches(is_mark).to_owned(),
        Some((before, after)) => {
            before.to_owned() + &without_subject(after.trim_start_matches(is_mark))
        }
    }
}
