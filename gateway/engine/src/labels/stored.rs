//! These settings, as a snapshot has them.

use fogline_core::stored;

use super::settings::{Labelling, Unlabelled};

// The labels that a log or a teacher gives are stored like any other, so recovery needs neither,
// and a task is the same task without them.
stored!(Labelling { unlabelled });
stored!(Unlabelled { class, after_us });
