//! The default method. It is trained and scored on the onset of an incident, where the published
//! one is trained on the whole of it.

mod alarm_budget;
mod change_detector;
mod combiner;

pub(super) use self::change_detector::{ChangeDetector, GRADE};
pub(super) use self::combiner::GradedCombiner;
