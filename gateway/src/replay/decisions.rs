//! A replay's decisions as CSV.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use fogline_core::learn::Class;
use fogline_engine::task::DecisionStatus;
use fogline_host::failure::Failure;
use serde::Serialize;

use super::Replay;
use super::evaluator::ScoredDecision;
use super::kinds::ExtraCell;
use crate::output::{OutputFile, as_text};

#[derive(Serialize)]
struct DecisionLine<'a> {
    row: u64,
    by: Cow<'a, str>,
    class: Option<Cow<'a, str>>,
    confidence: Option<f64>,
    status: DecisionStatus,
    label: Option<Cow<'a, str>>,
    /// The columns that the kind adds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    extra: Vec<ExtraCell>,
}

pub(crate) struct DecisionsFile {
    file: OutputFile,
    writer: csv::Writer<File>,
}

impl DecisionsFile {
    pub fn create<'a>(
        path: &Path,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        replay: &Replay,
    ) -> Result<Self, Failure> {
        let (file, writer) = OutputFile::create(path, inputs)?;
        let writer = csv::WriterBuilder::new().has_headers(false).from_writer(writer);
        let mut header =
            ["row", "by", "class", "confidence", "status", "label"].map(String::from).to_vec();
        header.extend(replay.kind.columns());
        let mut created = Self { file, writer };
        created.append(header).map(|()| created)
    }

    pub fn write(
        &mut self,
        replay: &Replay,
        ScoredDecision { row, decision, label }: &ScoredDecision,
    ) -> Result<(), Failure> {
        let plan = replay.player.plan();
        let name = |class: Class| as_text(plan.shape.classes.name(class));

        let line = DecisionLine {
            row: *row,
            by: as_text(decision.by(plan)),
            class: decision.vote.map(|vote| name(vote.class)),
            confidence: decision.vote.map(|_| decision.confidence()),
            status: decision.status,
            label: label.map(name),
            extra: replay.kind.cells(decision),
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
