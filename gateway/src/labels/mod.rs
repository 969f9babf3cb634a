//! What every kind of task knows about labels. `docs/labels.md` describes it for users.
//!
//! A [`Claim`] is what somebody says of some records, and a [`Mark`] what stands for one of them.
//! Each engine keeps its own marks, on its records or as [`Runs`]. `log` reads claims from a file,
//! for a replay's `truth` or a running gateway's `diary`, and a `teacher` makes them by itself.

mod diary;
mod log;
mod mark;
mod runs;
mod settings;
mod teacher;
#[cfg(test)]
mod tests;
mod truth;
mod when;

pub(crate) use diary::{Diary, DiaryEntry};
pub(crate) use log::{LabelLog, bare};
pub(crate) use mark::{Action, Claim, Mark};
pub(crate) use runs::{MAX_BOOKINGS, Runs, count};
pub(crate) use settings::{Labelling, Unlabelled};
pub(crate) use teacher::{Lesson, Source, Teacher, Term, Tuition, for_pupil};
pub(crate) use truth::Truth;
pub(crate) use when::{span, time_of_day, unix_us, when};
