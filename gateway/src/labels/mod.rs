//! What every kind of task knows about labels. `docs/labels.md` describes it for users.
//!
//! A [`Claim`] is what somebody says of some records, and a [`Mark`] what stands for one of them.
//! Each engine keeps its own marks, on its records or as [`Runs`]. `log` reads claims from a file.

mod log;
mod mark;
mod runs;
mod settings;
mod truth;

pub(crate) use log::{LabelLog, LogRow};
pub(crate) use mark::{Action, Claim, Mark};
pub(crate) use runs::{MAX_BOOKINGS, Runs, count};
pub(crate) use settings::Labelling;
pub(crate) use truth::Truth;
