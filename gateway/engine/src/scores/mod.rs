//! How good decisions are, live and in a replay, beside what could be had without learning.

mod detection;
mod prediction;
mod recent;
mod scoreboard;

pub use self::detection::{Detection, DetectionCounter};
pub use self::prediction::Prediction;
pub(crate) use self::prediction::{Baselines, LabelChange};
pub use self::recent::Score;
pub(crate) use self::recent::{Accuracy, RecentScores};
pub use self::scoreboard::{Guesses, Scoreboard, Scores, share};
