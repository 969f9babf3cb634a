//! What a replay is to its caller, whatever the kind of task.

mod evaluator;
mod kinds;
mod log_labels;
mod output;
mod player;
mod pretrain;
mod report;
mod rows;
mod watching;

use std::sync::Arc;

use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_engine::deployment::Deployment;
use fogline_engine::labels::Outcomes;
use fogline_engine::scores::Scores;
use fogline_engine::task::{Decision, Kind};
use fogline_host::failure::Failure;
use fogline_host::stages::Programs;

use self::kinds::IdMatcher;
pub(crate) use self::kinds::{ChainReplay, FusionReplay, PeersReplay, Record};
pub(crate) use self::log_labels::LogLabels;
pub(crate) use self::output::{DecisionsFile, HtmlFile, HtmlRecorder};
use self::player::Player;
pub(crate) use self::pretrain::PretrainedState;
pub(crate) use self::report::{Comparison, Report};
#[cfg(test)]
pub(crate) use self::rows::RowItem;
use self::rows::SampleBatcher;
pub(crate) use self::rows::{Rows, TableRow};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ReplayOptions {
    /// The label of row n is revealed after row n + this is decided.
    pub label_delay: u64,
    /// The first rows, which are learned from but left out of every score and count.
    pub skip: u64,
    pub loss: f64,
    pub seed: u64,
    /// The class that nobody reports, and that the gateway must assume by itself.
    pub unreported: Option<Class>,
}

impl ReplayOptions {
    pub(super) fn reveals(self, class: Class) -> bool {
        self.unreported != Some(class)
    }
}

/// A row, and what was made of it.
#[derive(Clone, Debug)]
pub(crate) struct ScoredDecision {
    pub row: u64,
    pub decision: Decision,
    pub label: Option<Class>,
}

/// Plays rows, reveals their labels late, and keeps the score.
pub(crate) trait Playback {
    /// Each row's key must be later than the last one's.
    fn play_row(&mut self, row: TableRow);

    /// Decides the rows that are still waiting.
    fn finish(&mut self);

    /// The next decision, in the order of the rows.
    fn poll_verdict(&mut self) -> Option<ScoredDecision>;

    fn report(&self) -> Report;

    fn player(&mut self) -> &mut Player;
}

/// The replay of a deployment's only task.
pub(crate) fn playback(
    deployment: &Arc<Deployment>,
    options: ReplayOptions,
    programs: Programs,
) -> Result<Box<dyn Playback>, Failure> {
    SampleBatcher::check(&deployment.tasks[0])?;
    if let Some(no_runtime) = deployment.tasks[0].check_site_models()? {
        return Err(Failure::BadInput(no_runtime));
    }
    Ok(match &deployment.tasks[0].kind {
        Kind::Fusion(settings) => {
            settings.check_recordable()?;
            if settings.ids.is_some() {
                Box::new(FusionReplay::<IdMatcher>::judged(deployment, options))
            } else {
                Box::new(FusionReplay::new(deployment, options))
            }
        }
        Kind::Peers(settings) => Box::new(PeersReplay::new(deployment, settings, options)),
        Kind::Chain(settings) => {
            Box::new(ChainReplay::new(deployment, settings, options, programs)?)
        }
    })
}

impl Player {
    /// The part of a report that every kind has.
    pub(super) fn report(&self, scores: Scores, labels: Outcomes) -> Report {
        let (plan, traffic) = (&self.deployment.tasks[0], self.world.network.traffic());
        Report {
            deployment: self.deployment.name.clone(),
            task: plan.name.clone(),
            method: plan.method_name(),
            records: self.rows,
            skipped: self.options.skip.min(self.rows),
            label_delay: self.options.label_delay,
            loss: self.options.loss,
            seed: self.options.seed,
            period_us: plan.schedule.period_us,
            scores,
            each: Vec::new(),
            horizon_s: (plan.horizon_slots() > 0).then(|| {
                (plan.horizon_slots() * plan.schedule.period_us) as f64 / SECOND_US as f64
            }),
            labels,
            bytes: traffic.bytes,
            messages: traffic.packets,
            raw_bytes: None,
            share_of_raw: None,
            costs: None,
            trouble_sites: None,
            detection: None,
            chain: None,
        }
    }
}
