//! What every kind of task knows about labels. `docs/labels.md` describes it for users.
//!
//! A [`Label`] is the JSON that was sent, a [`Claim`] what it says of some records, and a [`Mark`]
//! what stands for one of them. Each engine keeps its own marks, on its records or as [`MarkRuns`].
//! A watched log's rows wait in a [`LogSchedule`], and a `teacher` makes labels by itself.

mod log_schedule;
mod mark;
mod message;
mod outcome;
mod runs;
mod settings;
mod stored;
mod teacher;
mod times;

pub use self::log_schedule::LogEntry;
pub(crate) use self::log_schedule::LogSchedule;
pub use self::mark::{Action, Claim, Mark};
pub use self::message::{Label, MAX_LABEL_BYTES, ResolvedLabel};
pub(crate) use self::message::{Targets, field_text};
pub use self::outcome::{Outcome, Outcomes};
pub(crate) use self::runs::MAX_BOOKINGS;
pub use self::runs::{MarkRuns, count};
pub(crate) use self::settings::{Labelling, LabellingTable, Unlabelled, positive_class};
pub(crate) use self::stored::{StoredMark, StoredMarkRuns, StoredTeachingPeriod};
pub use self::teacher::TeacherSource;
pub(crate) use self::teacher::{LabelQueue, Teacher, TeacherLabel, TeachingPeriod, for_subject};
pub use self::times::{span, time_of_day, unix_us, when};
