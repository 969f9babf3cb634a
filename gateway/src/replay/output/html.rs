//! `replay --html`: gathers what the page's charts need, and writes it with them into one file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use fogline_core::learn::Class;
use fogline_engine::kinds::peers::Weights;
use fogline_engine::monitor::{History, KindView, TaskDetails, TaskStatus, TaskView};
use fogline_engine::scores::{Prediction, Score};
use fogline_engine::task::MapCell;
use fogline_host::failure::Failure;
use fogline_learn::Contributions;
use serde::Serialize;

use super::series::ReplaySeries;
use crate::output::OutputFile;
use crate::replay::report::Report;
use crate::replay::{Playback, ScoredDecision};
use crate::web::{for_browsers, standalone};

/// A peers task's report has the weights of this many sites, in the order of their names.
const WEIGHED_SITES: usize = 200;

pub(crate) struct HtmlFile(OutputFile, File);

impl HtmlFile {
    pub fn create<'a>(
        path: &Path,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Self, Failure> {
        OutputFile::create(path, inputs).map(|(output, file)| Self(output, file))
    }

    pub fn write(self, data: &impl Serialize) -> Result<(), Failure> {
        let Self(output, mut file) = self;
        let written =
            standalone(data).map_err(Into::into).and_then(|page| file.write_all(page.as_bytes()));
        written.map_err(|error| output.failure(&error))?;
        output.commit()
    }
}

/// What `report.js` is given of one replay.
#[derive(Serialize)]
pub(crate) struct HtmlData<'a> {
    report: &'a Report,
    task: TaskStatus,
    details: TaskDetails,
    history: History,
    contributions: Option<Contributions>,
    /// By site.
    weights: BTreeMap<String, Weights>,
    /// `data:` URLs, by `SOURCE/KEY`.
    pictures: BTreeMap<String, String>,
}

/// Follows a replay.
pub(crate) struct HtmlRecorder {
    course: ReplaySeries,
    score: Score,
    skip: u64,
}

impl HtmlRecorder {
    /// Before the first row.
    pub fn new(replay: &mut dyn Playback) -> Self {
        let player = replay.player();
        player.watch();
        let map_rows = player.sight(0).and_then(|it| Some(it.monitor.peers()?.places().len()));
        let skip = player.options.skip;
        Self {
            course: ReplaySeries::new(skip, map_rows.unwrap_or(0)),
            score: Score::default(),
            skip,
        }
    }

    pub fn handle_verdict(
        &mut self,
        replay: &mut dyn Playback,
        ScoredDecision { row, decision, label }: &ScoredDecision,
    ) {
        if let Some(label) = label.filter(|_| *row >= self.skip) {
            self.score.add(Prediction::default().with_vote(decision.vote), label, 1);
        }
        let Some(by) = decision.by.as_ref().filter(|_| decision.is_of_site()) else { return };
        let map_row = |sight: TaskView<'_>| {
            Some(sight.monitor.peers()?.row_of(sight.monitor.decider(&by.name)?))
        };
        let is_alarm = decision.vote.is_some_and(|vote| vote.class == Class(1));
        let mut cell = MapCell::of_verdict(is_alarm, by.in_incident == Some(true));
        cell.marks |= u8::from(*label == Some(Class(1))) * MapCell::LABELLED;
        replay
            .player()
            .sight(0)
            .and_then(map_row)
            .into_iter()
            .for_each(|it| self.course.paint(*row, it, cell));
    }

    /// After a row and its verdicts.
    pub fn handle_row(&mut self, replay: &mut dyn Playback) {
        let rows = replay.player().rows;
        let standing = replay.player().sight(0).and_then(|it| Some(it.monitor.peers()?.standing()));
        for (map_row, MapCell { vote, .. }) in standing.into_iter().flatten().enumerate() {
            self.course.paint(rows.saturating_sub(1), map_row, MapCell { vote, marks: 0 });
        }
        self.course.advance(rows, || replay.report());
    }

    /// It runs the replay's world on a little, so whatever else is wanted of that must be taken first.
    pub fn finish<'a>(self, replay: &mut dyn Playback, report: &'a Report) -> Option<HtmlData<'a>> {
        let player = replay.player();
        let sight = player.sight(0)?;
        let mut details = sight.details()?;
        (details.confusion, details.moments, details.deciders) =
            (sight.confusion(&self.score), Vec::new(), Vec::new());
        let mut story = HtmlData {
            report,
            task: sight.status(),
            details,
            history: self
                .course
                .finish(report, sight.monitor.peers().map_or(&[], |it| it.places())),
            contributions: sight.sample().map(|sample| sample.contributions()),
            weights: BTreeMap::new(),
            pictures: pictures(&sight),
        };
        let sites =
            sight.plan.peers().into_iter().flat_map(|settings| settings.sites.iter().enumerate());
        let sites: Vec<_> = sites
            .filter(|(_, it)| it.decides())
            .map(|(site, it)| (site, it.name.clone()))
            .collect();
        for (site, name) in sites.into_iter().take(WEIGHED_SITES) {
            story.weights.extend(player.fetch_weights(site).map(|weights| (name, weights)));
        }
        Some(story)
    }
}

fn pictures(sight: &TaskView<'_>) -> BTreeMap<String, String> {
    let (KindView::Chain(gallery), Some(settings)) = (&sight.monitor.subject, sight.plan.chain())
    else {
        return BTreeMap::new();
    };
    let pictures = gallery.hits().filter_map(|(source, key)| {
        let (kind, bytes) = for_browsers(gallery.picture(source, key)?.clone())?;
        let url = format!("data:{kind};base64,{}", BASE64_STANDARD.encode(bytes));
        Some((format!("{}/{}", settings.sources[source].name, key.0), url))
    });
    pictures.collect()
}
