//! A replay's decisions as CSV.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use fogline_agent::internal::Failure;
use fogline_core::internal::Class;
use serde::Serialize;

use super::output_file::OutputFile;
use crate::deployment::TaskPlan;
use crate::engine::Status;
use crate::sim::Verdict;

#[derive(Serialize)]
struct Line<'a> {
    row: u64,
    by: Cow<'a, str>,
    class: Option<Cow<'a, str>>,
    confidence: Option<f64>,
    status: Status,
    label: Option<Cow<'a, str>>,
    /// Of every line of a task, or of none.
    #[serde(skip_serializing_if = "Option::is_none")]
    in_incident: Option<u8>,
}

pub(crate) struct DecisionsFile {
    file: OutputFile,
    writer: csv::Writer<File>,
}

impl DecisionsFile {
    pub fn create<'a>(
        path: &Path,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Self, Failure> {
        OutputFile::create(path, inputs)
            .map(|(file, writer)| Self { file, writer: csv::Writer::from_writer(writer) })
    }

    pub fn write(
        &mut self,
        plan: &TaskPlan,
        Verdict { row, decision, label }: &Verdict,
    ) -> Result<(), Failure> {
        let name = |class: Class| as_text(plan.classes().name(class));
        let line = Line {
            row: *row,
            by: as_text(decision.by.as_ref().map_or(&plan.name, |by| &by.name)),
            class: decision.vote.map(|vote| name(vote.class)),
            confidence: decision.vote.map(|_| decision.confidence()),
            status: decision.status,
            label: label.map(name),
            in_incident: decision.by.as_ref().map(|by| by.in_incident.into()),
        };
        self.writer.serialize(line).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(error) => self.file.failure(error),
            _ => self.file.failure(&io::Error::other(error)),
        })
    }

    pub fn commit(mut self) -> Result<(), Failure> {
        self.writer.flush().map_err(|error| self.file.failure(&error))?;
        self.file.commit()
    }
}

/// Keeps a spreadsheet from taking a name for a formula. A plain number, such as -1, is safe.
fn as_text(name: &str) -> Cow<'_, str> {
    let is_formula = name.trim_start().starts_with(['=', '+', '-', '@'])
        && !name.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{name}").into() } else { name.into() }
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn a_formula_stays_text_and_a_number_stays_a_number() {
        assert_eq!(
            ["=1+1", " @SUM(A1)", "-inf", "-1", "+1", "a=b"].map(as_text),
            ["'=1+1", "' @SUM(A1)", "'-inf", "-1", "+1", "a=b"]
        );
    }
}
