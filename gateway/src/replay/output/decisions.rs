//! A replay's decisions as CSV.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use fogline_core::learn::Class;
use fogline_engine::kinds::chain::ItemOutcome;
use fogline_engine::task::{DecisionStatus, Kind, TaskPlan};
use fogline_host::failure::Failure;
use serde::Serialize;

use crate::output::{OutputFile, as_text};
use crate::replay::ScoredDecision;

#[derive(Serialize)]
struct DecisionLine<'a> {
    row: u64,
    by: Cow<'a, str>,
    class: Option<Cow<'a, str>>,
    confidence: Option<f64>,
    status: DecisionStatus,
    label: Option<Cow<'a, str>>,
    /// Of every line of a task, or of none.
    #[serde(skip_serializing_if = "Option::is_none")]
    in_incident: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<ItemOutcome>,
    /// One for each stage of a chain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scores: Vec<Option<f32>>,
}

pub(crate) struct DecisionsFile {
    file: OutputFile,
    writer: csv::Writer<File>,
}

impl DecisionsFile {
    pub fn create<'a>(
        path: &Path,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        plan: &TaskPlan,
    ) -> Result<Self, Failure> {
        let (file, writer) = OutputFile::create(path, inputs)?;
        let writer = csv::WriterBuilder::new().has_headers(false).from_writer(writer);
        let mut header =
            ["row", "by", "class", "confidence", "status", "label"].map(String::from).to_vec();
        match &plan.kind {
            Kind::Fusion(_) => header.extend(plan.has_ids().then(|| "key".to_owned())),
            Kind::Peers(_) => header.push("in_incident".to_owned()),
            Kind::Chain(chain) => {
                header.push("outcome".to_owned());
                header
                    .extend(chain.stages.iter().map(|stage| format!("score_{}", stage.role.name)));
            }
        }
        let mut created = Self { file, writer };
        created.append(header).map(|()| created)
    }

    pub fn write(
        &mut self,
        plan: &TaskPlan,
        ScoredDecision { row, decision, label }: &ScoredDecision,
    ) -> Result<(), Failure> {
        let name = |class: Class| as_text(plan.classes().name(class));
        let passage = decision.passage.as_deref();
        let score = |stage| passage?.scores.get(stage).copied().filter(|it: &f32| !it.is_nan());
        let line = DecisionLine {
            row: *row,
            by: as_text(decision.by.as_ref().map_or(&plan.name, |by| &by.name)),
            class: decision.vote.map(|vote| name(vote.class)),
            confidence: decision.vote.map(|_| decision.confidence()),
            status: decision.status,
            label: label.map(name),
            in_incident: decision.by.as_ref().and_then(|by| by.in_incident).map(u8::from),
            key: plan.has_ids().then_some(decision.key.0),
            outcome: passage.map(|passage| passage.outcome),
            scores: (0..plan.chain().map_or(0, |chain| chain.stages.len())).map(score).collect(),
        };
        self.append(line)
    }

    fn append(&mut self, line: impl Serialize) -> Result<(), Failure> {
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

#[cfg(test)]
mod tests {
    use crate::output::as_text;

    #[test]
    fn a_formula_stays_text_and_a_number_stays_a_number() {
        assert_eq!(
            ["=1+1", " @SUM(A1)", "-inf", "-1", "+1", "a=b"].map(as_text),
            ["'=1+1", "' @SUM(A1)", "'-inf", "-1", "+1", "a=b"]
        );
    }
}
