//! Classifiers and statistics small enough for a microcontroller. The gateway uses them too.
//!
//! All maths goes through `libm`, so that every target gives the same bits.

mod confidence_window;
mod gate;
mod gaussian;
mod naive_bayes;
mod pending;
#[cfg(feature = "heap")]
mod primed_bayes;
mod reading;
mod spread;
mod vote;

pub use confidence_window::ConfidenceWindow;
pub use gate::{Gate, GateForm, GateStatistics, Sent, explores};
pub use gaussian::Gaussian;
pub use naive_bayes::NaiveBayes;
pub(crate) use pending::Pending;
#[cfg(feature = "heap")]
pub use primed_bayes::PrimedBayes;
pub use reading::Reading;
pub use spread::Spread;
pub use vote::{Class, Confidence, Vote};
