//! The answer to a label.

use serde::Serialize;

use super::plan::TaskPlan;
use crate::labels::{Action, Claim, Label, Outcome, Outcomes};
use crate::settings::AmendmentNotes;

/// What became of a label. It repeats the label's fields.
#[derive(Clone, Debug, Serialize)]
pub struct Receipt {
    #[serde(skip)]
    pub task: String,
    /// By which the driver finds whoever is waiting for it.
    #[serde(skip)]
    pub ticket: Option<u64>,
    #[serde(flatten)]
    label: Label,
    outcome: Outcome,
    pub records: Outcomes,
    /// What a correction or a withdrawal has and has not undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Receipt {
    pub fn new(plan: &TaskPlan, label: Label, claim: Claim, records: Outcomes) -> Self {
        let (outcome, note) = (records.summary(), note(plan, claim.action, records));
        Self { task: plan.name.clone(), ticket: None, label, outcome, records, note, error: None }
    }

    pub fn invalid(plan: &TaskPlan, label: Label, cause: String) -> Self {
        let (outcome, error) = (Outcome::Invalid, Some(cause));
        Self {
            task: plan.name.clone(),
            ticket: None,
            label,
            outcome,
            records: outcome.into(),
            note: None,
            error,
        }
    }
}

fn note(plan: &TaskPlan, action: Action, records: Outcomes) -> Option<&'static str> {
    let [corrected, withdrawn, expired] =
        [Outcome::Corrected, Outcome::Withdrawn, Outcome::Expired].map(|it| records[it] > 0);
    if expired && action != Action::Label {
        return Some(
            "Only the stored history is changed, since the records have left `label_window`",
        );
    }
    let AmendmentNotes { correction, withdrawal } = plan.shape.amendment_notes;
    corrected.then_some(correction).or(withdrawn.then_some(withdrawal))
}
