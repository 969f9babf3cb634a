//! Sites whose classifier is given: a model that the driver runs, and that no label changes.
//!
//! Such a site's features are the model's inputs, and the model's scores are its readings.

use crate::learn::Reading;

/// The driver's callback that fills in a site's scores from its inputs. The others are missing.
pub(crate) type Classify<'a> = &'a mut dyn FnMut(u8, &[Reading], &mut [Reading]);

/// One site's given classifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GivenModel<'a> {
    /// The site's name.
    pub site: &'a str,
    /// Its place in the role.
    pub seat: u8,
    /// An encoded model, which only a host can read.
    pub model: &'a [u8],
    /// Where its inputs start among the role's features.
    pub first_input: usize,
    /// How many it has.
    pub inputs: usize,
    /// A probability for each class, or for a peers site only that of an incident.
    pub scores: usize,
}
