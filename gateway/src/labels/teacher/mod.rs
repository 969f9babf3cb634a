//! Teachers: a sensor, a topic or another task whose word becomes a task's labels.
//!
//! `settings` reads one, `rule` turns what it says into a class, and `tuition` into intervals.

mod rule;
mod settings;
mod tuition;

pub(crate) use settings::{Source, Teacher};
pub(crate) use tuition::{Lesson, Term, Tuition};

/// A teacher's name for one room, site or source.
pub(crate) fn for_pupil(template: &str, pupil: &str) -> String {
    template.replace("{each}", pupil)
}
