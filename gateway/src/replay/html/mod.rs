//! `replay --html`: collects the charts' data, and writes it into one file with the page's code.
//!
//! `series` has the data of the charts over time, and `warnings` keeps those of the log.

mod series;
mod warnings;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use fogline_core::learn::Class;
use fogline_engine::monitor::{History, TaskDetails, TaskStatus, TaskView};
use fogline_engine::task::{JsonFields, MapCell, MapView};
use fogline_host::failure::Failure;
use fogline_learn::Contributions;
use serde::Serialize;

use self::series::ReplaySeries;
use self::warnings::WarningRecorder;
use crate::output::OutputFile;
use crate::replay::Replay;
use crate::replay::evaluator::ScoredDecision;
use crate::replay::player::Player;
use crate::replay::report::{Comparison, Report};
use crate::web::{for_browsers, standalone};

pub(crate) struct HtmlFile {
    output: OutputFile,
    file: File,
    settings: Vec<String>,
    logged: WarningRecorder,
}

/// What every report has around its own data.
#[derive(Serialize)]
struct HtmlPage<'a, T> {
    /// The values of `--set`.
    settings: Vec<String>,
    warnings: Vec<String>,
    /// The report as the terminal shows it.
    text: String,
    #[serde(flatten)]
    data: &'a T,
}

impl HtmlFile {
    /// Warnings that are logged from now on go into the file too.
    pub fn create<'a>(
        path: &Path,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        settings: Vec<String>,
    ) -> Result<Self, Failure> {
        let (output, file) = OutputFile::create(path, inputs)?;
        Ok(Self { output, file, settings, logged: WarningRecorder::start() })
    }

    pub fn write_replay(self, data: &HtmlData<'_>) -> Result<(), Failure> {
        self.write(data, data.report.to_string(), data.report.warnings())
    }

    pub fn write_comparison(self, comparison: &Comparison) -> Result<(), Failure> {
        self.write(comparison, comparison.to_string(), comparison.warnings())
    }

    fn write(
        self,
        data: &impl Serialize,
        text: String,
        mut warnings: Vec<String>,
    ) -> Result<(), Failure> {
        let Self { output, mut file, settings, logged } = self;
        warnings.extend(logged.finish());
        let page = standalone(&HtmlPage { settings, warnings, text, data });
        let written = page.map_err(Into::into).and_then(|page| file.write_all(page.as_bytes()));
        written.map_err(|error| output.failure(&error))?;
        output.commit()
    }
}

/// The data of one replay, as `report.js` reads it.
#[derive(Serialize)]
pub(crate) struct HtmlData<'a> {
    report: &'a Report,
    /// Without them, the times in the data are made up.
    has_dates: bool,
    task: TaskStatus,
    details: TaskDetails,
    history: History,
    contributions: Option<Contributions>,
    /// By subject.
    weights: BTreeMap<String, JsonFields>,
    /// `data:` URLs, by `SUBJECT/KEY`.
    pictures: BTreeMap<String, String>,
}

/// Collects [`HtmlData`] during a replay.
pub(crate) struct HtmlRecorder {
    series: ReplaySeries,
}

impl HtmlRecorder {
    /// Call before the first row.
    pub fn new(Replay { player, .. }: &mut Replay) -> Self {
        player.enable_monitor();
        let map_rows = with_map(player, |map| map.places().len()).unwrap_or(0);
        Self { series: ReplaySeries::new(player.options.skip, map_rows) }
    }

    pub fn handle_scored(
        &mut self,
        replay: &mut Replay,
        ScoredDecision { row, decision, label }: &ScoredDecision,
    ) {
        let Some(map_row) = with_map(&mut replay.player, |map| map.row_of(decision.subject)) else {
            return;
        };
        let is_alarm = decision.vote.is_some_and(|vote| vote.class == Class(1));
        let mut cell = MapCell::of_verdict(is_alarm, decision.in_incident == Some(true));
        cell.marks |= u8::from(*label == Some(Class(1))) * MapCell::LABELLED;
        self.series.paint(*row, map_row, cell);
    }

    /// Call after each row and its decisions.
    pub fn handle_row(&mut self, replay: &mut Replay) {
        let (rows, cells) =
            (replay.player.rows, with_map(&mut replay.player, |map| map.current_cells()));
        for (map_row, MapCell { vote, .. }) in cells.into_iter().flatten().enumerate() {
            self.series.paint(rows.saturating_sub(1), map_row, MapCell { vote, marks: 0 });
        }
        self.series.advance(rows, || replay.report());
    }

    /// This may advance the replay's clock, so take the report and the pretrained state first.
    pub fn finish<'a>(
        self,
        Replay { player, kind, .. }: &mut Replay,
        report: &'a Report,
        has_dates: bool,
    ) -> Option<HtmlData<'a>> {
        let score = player.evaluator.overall.clone();
        let task = player.view(0)?;
        let mut details = task.details();
        (details.confusion, details.moments, details.deciders, details.own) =
            (task.confusion(&score), Vec::new(), Vec::new(), None);
        Some(HtmlData {
            report,
            has_dates,
            task: task.status(),
            details,
            history: self
                .series
                .finish(report, task.monitor.view.map().map_or(&[], |map| map.places())),
            contributions: task.sample().map(|sample| sample.contributions()),
            pictures: pictures(&task),
            weights: kind.fetch_weights(player),
        })
    }
}

fn with_map<T>(player: &mut Player, read: impl FnOnce(&dyn MapView) -> T) -> Option<T> {
    player.view(0)?.monitor.view.map().map(read)
}

fn pictures(TaskView { plan, monitor, .. }: &TaskView<'_>) -> BTreeMap<String, String> {
    let pictures = monitor.view.shown_pictures().into_iter().filter_map(|(subject, key)| {
        let (kind, bytes) = for_browsers(monitor.view.picture(subject, key)?.clone())?;
        let url = format!("data:{kind};base64,{}", BASE64_STANDARD.encode(bytes));
        Some((format!("{}/{}", plan.shape.subjects[subject].name, key.0), url))
    });
    pictures.collect()
}
