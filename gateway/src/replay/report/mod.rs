//! What a replay found: as text or a page for people, as JSON for programs, and row by row as CSV.

mod comparison;
mod subjects;
mod text;

use fogline_engine::kinds::fusion::Costs;
use fogline_engine::labels::Outcomes;
use fogline_engine::scores::{Detection, Scores};
use serde::Serialize;

pub(crate) use self::comparison::Comparison;
pub(super) use self::subjects::SubjectScores;
use super::kinds::{ChainReport, TroubleHistory};

/// Its JSON keys are public, and are kept.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Report {
    pub deployment: String,
    pub task: String,
    pub method: &'static str,
    pub records: u64,
    pub skipped: u64,
    pub label_delay: u64,
    pub loss: f64,
    pub seed: u64,
    /// From one row to the next.
    #[serde(skip)]
    pub period_us: u64,
    #[serde(flatten)]
    pub scores: Scores,
    /// Of a fleet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub each: Vec<SubjectScores>,
    /// How far ahead of its row the label lies that a decision is scored against.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub horizon_s: Option<f64>,
    /// What became of the labels that were revealed.
    pub labels: Outcomes,
    pub bytes: u64,
    pub messages: u64,
    /// What method `raw` sends for the same rows, under the same loss.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw_bytes: Option<u64>,
    pub share_of_raw: Option<f64>,
    #[serde(flatten)]
    pub costs: Option<Costs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble_sites: Option<TroubleHistory>,
    #[serde(flatten)]
    pub detection: Option<Detection>,
    #[serde(flatten)]
    pub chain: Option<ChainReport>,
}
