//! What a replay is to its caller, whatever the kind of task.

use std::sync::Arc;

use fogline_agent::internal::{Failure, Programs};
use fogline_core::internal::{Class, SECOND_US};

use super::chain::ChainReplay;
use super::fusion::Replay;
use super::inspector::Inspector;
use super::peers::PeersReplay;
use super::player::Player;
use super::rows::TableRow;
use super::sheaf::Binder;
use crate::deployment::{Deployment, Kind};
use crate::engine::{Decision, Outcomes};
use crate::report::{Report, Scores};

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
pub(crate) struct Verdict {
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
    fn poll_verdict(&mut self) -> Option<Verdict>;

    fn report(&self) -> Report;

    fn player(&mut self) -> &mut Player;
}

/// The replay of a deployment's only task.
pub(crate) fn playback(
    deployment: &Arc<Deployment>,
    options: ReplayOptions,
    programs: Programs,
) -> Result<Box<dyn Playback>, Failure> {
    Binder::check(&deployment.tasks[0])?;
    if let Some(no_runtime) = deployment.tasks[0].check_site_models()? {
        return Err(Failure::BadInput(no_runtime));
    }
    Ok(match &deployment.tasks[0].kind {
        Kind::Fusion(settings) => {
            settings.check_recordable()?;
            if settings.ids.is_some() {
                Box::new(Replay::<Inspector>::judged(deployment, options))
            } else {
                Box::new(Replay::new(deployment, options))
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
