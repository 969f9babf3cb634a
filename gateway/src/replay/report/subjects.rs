//! The scores of each room of a fleet.

use std::fmt;
use std::fmt::Formatter;

use fogline_engine::scores::Scores;
use fogline_host::wording::{TextTable, grouped, percent};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct SubjectScores {
    pub by: String,
    #[serde(flatten)]
    pub scores: Scores,
}

pub(super) fn write_rooms(f: &mut Formatter<'_>, rooms: &[SubjectScores]) -> fmt::Result {
    if rooms.iter().all(|room| room.scores.scored == 0) {
        return Ok(());
    }
    let mut table = TextTable::new("<>>>><");
    table.row(["room", "scored", "the learner", "the majority", "the last label"]);
    for SubjectScores { by, scores } in rooms {
        table.row([
            by,
            &grouped(scores.scored),
            &percent(scores.accuracy),
            &percent(scores.majority_accuracy),
            &percent(scores.last_label_accuracy),
            if scores.loses_to_baseline { "the learner LOSES here" } else { "" },
        ]);
    }
    write!(f, "\nAccuracy in each room\n{table}")
}
