//! How good decisions are, live and in a replay, beside what could be had without learning.

mod detection;
mod held_out;
mod prediction;
mod scoreboard;

pub(crate) use self::detection::LiveDetection;
pub use self::detection::{Detection, DetectionCounter};
pub use self::held_out::{HeldOut, HeldOutClass};
pub use self::prediction::{Baselines, Prediction};
pub(crate) use self::scoreboard::Accuracy;
pub use self::scoreboard::{Scoreboard, Scores, share};
