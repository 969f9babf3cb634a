//! The default method. It is trained and judged on the onset of an incident, where the published
//! one is trained on the whole of it.

mod alarm_budget;
mod detector;
mod evidence;

pub(super) use self::detector::Detector;
pub(super) use self::evidence::{Evidence, GRADE};
