//! The stored history as tables. Rows are streamed, and only the labels that stand are held.

mod labels;
mod parts;
mod table;

use std::collections::BTreeMap;
use std::io;
use std::io::Write;
use std::ops::Range;

use clap::ValueEnum;
use fogline_engine::labels::Action;
use fogline_host::failure::Failure;
use fogline_host::time::timestamp;
use serde_json::{Value, json};

use self::labels::{LabelInForce, LabelsInForce};
pub(crate) use self::table::ExportFormat;
use self::table::TableWriter;
use crate::store::Archive;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum ExportTable {
    /// Each decision, with the label that stands for it
    Decisions,
    /// The labels that stand, as intervals
    Labels,
    /// Each label, correction and withdrawal, as it came
    History,
}

pub(crate) struct Export<'a> {
    pub archive: &'a Archive,
    pub task: Option<&'a str>,
    pub within_us: Range<u64>,
    pub format: ExportFormat,
    /// Says where the output goes, when writing it fails.
    pub failure: &'a dyn Fn(io::Error) -> Failure,
}

fn time(unix_us: u64) -> Value {
    timestamp(unix_us).to_string().into()
}

/// A chain's label for one stage is stored as `SOURCE/STAGE`.
fn by_and_stage(task: &str, name: Option<&str>) -> [Value; 2] {
    let mut parts = name.unwrap_or(task).split('/');
    [json!(parts.next()), json!(parts.next())]
}

impl Export<'_> {
    pub fn write(&self, subject: ExportTable, out: impl Write) -> Result<(), Failure> {
        match subject {
            ExportTable::Decisions => self.decisions(out),
            ExportTable::Labels => self.labels(out),
            ExportTable::History => self.history(out),
        }
    }

    fn standings(
        &self,
        within_us: &Range<u64>,
    ) -> Result<BTreeMap<String, LabelsInForce>, Failure> {
        let (mut standings, mut starts) = (BTreeMap::<_, LabelsInForce>::new(), BTreeMap::new());
        for task in self.archive.tasks()? {
            starts.insert(task.clone(), self.archive.first_decision_us(&task)?);
        }
        self.archive.labels(self.task, |row| {
            let mut within_us = within_us.clone();
            if row.action == Action::Assume {
                // The first assumption after a start reaches back for ever.
                let first_us = starts.get(&row.task).copied().flatten();
                within_us.start = within_us.start.max(first_us.unwrap_or(u64::MAX));
            }
            standings.entry(row.task.clone()).or_default().add(&row, &within_us);
            Ok(())
        })?;
        if standings.values().any(|standing| !standing.parts.is_empty()) {
            self.archive.decisions(self.task, |it| {
                if let Some(standing) = standings.get_mut(&it.task) {
                    standing.parts.add_decision(it.by, it.key, it.unix_us);
                }
                Ok(())
            })?;
        }
        Ok(standings)
    }

    fn decisions(&self, out: impl Write) -> Result<(), Failure> {
        // A forecast's label lies after it.
        let standings = self.standings(&(self.within_us.start..u64::MAX))?;
        #[rustfmt::skip]
        let header = [
            "time", "task", "by", "key", "class", "confidence", "status", "label", "label_assumed",
            "missing", "in_incident", "outcome", "text",
        ];
        let mut sheet = TableWriter::new(out, self.format, header).map_err(self.failure)?;
        self.archive.decisions(self.task, |it| {
            if !self.within_us.contains(&it.unix_us) {
                return Ok(());
            }
            let stands = standings
                .get(&it.task)
                .and_then(|task| task.at(it.by.as_deref(), it.key, it.about_us));
            let (label, is_assumed) = stands.unzip();
            let row = [
                time(it.unix_us),
                json!(it.task),
                json!(it.by.as_ref().unwrap_or(&it.task)),
                json!(it.key),
                json!(it.class),
                json!(it.confidence),
                json!(it.status),
                json!(label),
                json!(is_assumed),
                json!(it.missing),
                json!(it.in_incident),
                json!(it.outcome),
                json!(it.text),
            ];
            sheet.append(row).map_err(self.failure)
        })?;
        sheet.finish().map_err(self.failure)
    }

    fn labels(&self, out: impl Write) -> Result<(), Failure> {
        let mut standings = self.standings(&self.within_us)?;
        for (task, by) in self.archive.deciders()? {
            standings.entry(task).and_modify(|standing| standing.include(&by));
        }
        let header = ["from", "to", "task", "by", "stage", "class", "assumed", "key"];
        let mut sheet = TableWriter::new(out, self.format, header).map_err(self.failure)?;
        for (task, standing) in &standings {
            let mut append = |name,
                              during_us: Option<Range<u64>>,
                              (class, is_assumed): LabelInForce<'_>,
                              id: Option<u64>| {
                let [by, stage] = by_and_stage(task, name);
                let [from, to] =
                    during_us.map_or([Value::Null, Value::Null], |it| [it.start, it.end].map(time));
                let row =
                    [from, to, json!(task), by, stage, json!(class), json!(is_assumed), json!(id)];
                sheet.append(row).map_err(self.failure)
            };
            for (name, during_us, stands) in standing.intervals() {
                append(name, Some(during_us), stands, None)?;
            }
            for (name, id, start_us) in standing.parts.iter() {
                let stands = standing.at(name, id, start_us);
                if let Some(stands) = stands.filter(|_| self.within_us.contains(&start_us)) {
                    append(name, None, stands, Some(id))?;
                }
            }
        }
        sheet.finish().map_err(self.failure)
    }

    fn history(&self, out: impl Write) -> Result<(), Failure> {
        let header =
            ["received", "from", "to", "task", "by", "stage", "action", "class", "outcome", "key"];
        let mut sheet = TableWriter::new(out, self.format, header).map_err(self.failure)?;
        self.archive.labels(self.task, |it| {
            // A label of an id goes by when it came.
            let Range { start, end } =
                it.id().map_or(it.during_us(), |_| it.unix_us..it.unix_us + 1);
            if it.action == Action::Assume
                || end <= self.within_us.start
                || start >= self.within_us.end
            {
                return Ok(());
            }
            let names = it.sites.iter().map(|name| Some(name.as_str()));
            for name in names.chain(it.sites.is_empty().then_some(None)) {
                let [by, stage] = by_and_stage(&it.task, name);
                let received = time(it.unix_us);
                let [from, to] =
                    [start, end].map(|end| json!(it.id().is_none().then(|| time(end))));
                let [action, class, outcome] =
                    [json!(it.action), json!(it.class), json!(it.outcome)];
                let row = [
                    received,
                    from,
                    to,
                    json!(it.task),
                    by,
                    stage,
                    action,
                    class,
                    outcome,
                    json!(it.id()),
                ];
                sheet.append(row).map_err(self.failure)?;
            }
            Ok(())
        })?;
        sheet.finish().map_err(self.failure)
    }
}
