//! The default method. It is trained and judged on the onset of an incident, where the published
//! one is trained on the whole of it.

mod allowance;
mod detector;
mod evidence;

pub(super) use detector::Detector;
pub(super) use evidence::{Evidence, GRADE};
