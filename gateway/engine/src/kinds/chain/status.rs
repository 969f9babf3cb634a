//! A chain's status: each source's tuning and results, and what each worker does.

use std::fmt;

use fogline_host::wording::percent;
use serde::Serialize;

use super::engine::ChainEngine;
use super::items::ItemCounts;
use super::planner::Search;
use super::workers::{Replica, StageFlow};
use crate::task::TaskEngine;

#[derive(Clone, Debug, Serialize)]
pub struct ChainStatus {
    pub sources: Vec<SourceStatus>,
    pub stages: Vec<StageStatus>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceStatus {
    pub name: String,
    /// Since its history was begun.
    #[serde(rename = "tally")]
    pub counts: ItemCounts,
    pub queued: u32,
    pub queued_bytes: u64,
    pub rate: f64,
    /// The deployment's, and that of now.
    pub usual_theta: f64,
    pub theta: f64,
    /// By stage. In JSON, one that is open or shut is null.
    pub thresholds: Vec<f32>,
    pub taught_by: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct StageStatus {
    pub name: String,
    /// None, if it runs on the sources.
    pub workers: Vec<WorkerStatus>,
}

#[derive(Clone, Debug, Serialize)]
pub struct WorkerStatus {
    /// `None` for the gateway.
    pub device: Option<String>,
    #[serde(rename = "usable")]
    pub is_usable: bool,
    pub served: u64,
    pub service_ms: f64,
    /// Of the stage's items.
    pub share: f64,
    /// The part of the chain's expected utility that goes through it.
    pub utility: f64,
}

impl ChainStatus {
    /// `None` unless the engine is a chain's.
    pub fn of(engine: &dyn TaskEngine) -> Option<Self> {
        let chain: &ChainEngine = engine.downcast()?;
        let sources = chain.settings.sources.iter().zip(&chain.planner.tunings).enumerate();
        let sources = sources.map(|(place, (source, tuning))| SourceStatus {
            name: source.name.clone(),
            counts: chain.histories[place].counts,
            queued: chain.queues.load(place).items,
            queued_bytes: chain.queues.load(place).bytes,
            rate: tuning.rate,
            usual_theta: source.theta,
            theta: tuning.theta,
            thresholds: tuning.thresholds.clone(),
            taught_by: match tuning.point {
                None => "nothing",
                Some((_, Search::Labels)) => "labels",
                Some((_, Search::Verdict)) => "last-stage",
                Some((_, Search::Independent | Search::Nested)) => "stage-labels",
            },
        });
        let stages = chain.settings.stages.iter().zip(&chain.workers.stages).zip(utilities(chain));
        let stages = stages.map(|((stage, replicas), utilities)| {
            let workers = replicas.iter().zip(utilities).map(|(worker, utility)| WorkerStatus {
                device: worker.member.map(|member| chain.payloads[member].device.clone()),
                is_usable: worker.is_usable(),
                served: worker.served,
                service_ms: 1e3 * worker.replica().service_s,
                share: worker.share,
                utility,
            });
            StageStatus { name: stage.role.name.clone(), workers: workers.collect() }
        });
        Some(Self { sources: sources.collect(), stages: stages.collect() })
    }
}

impl fmt::Display for SourceStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, counts, queued, .. } = self;
        let ItemCounts { passed, rejected, late, expired, overflowed, failed, lost, .. } = counts;
        let utility = counts.utility(self.usual_theta);
        write!(
            f,
            "source {name:?}: on time {}; utility {}; passed {passed}; rejected {rejected}; late {late}; expired {expired}; overflowed {overflowed}; failed {failed}; lost {lost}; queued {queued}",
            percent(counts.on_time()),
            utility.map_or_else(|| "-".to_owned(), |utility| format!("{utility:.4}"))
        )
    }
}

/// By stage and worker, for each item of all sources together.
fn utilities(chain: &ChainEngine) -> Vec<Vec<f64>> {
    let (first, meter) = (chain.settings.binding_stages(), &chain.planner.meter);
    let on_source = (vec![Replica { service_s: 0.0, success: 1.0 }], vec![1.0]);
    let (replicas, shares): (Vec<Vec<Replica>>, Vec<Vec<f64>>) = (chain.workers.stages.iter())
        .map(|workers| match workers[..] {
            [] => on_source.clone(),
            _ => workers.iter().map(|worker| (worker.replica(), worker.share)).unzip(),
        })
        .unzip();
    let mut utilities: Vec<Vec<f64>> =
        shares.iter().map(|shares| vec![0.0; shares.len()]).collect();
    let total: f64 = (0..chain.histories.len()).map(|source| meter.rate(source, 0)).sum();
    for (source, tuning) in chain.planner.tunings.iter().enumerate().filter(|_| total > 0.0) {
        let Some((point, _)) = &tuning.point else { continue };
        let filters = [&vec![StageFlow::WHOLE; first][..], &point.filters].concat();
        let flows = super::workers::through(&replicas, &shares, &filters).into_iter().flatten();
        for (utility, flow) in utilities.iter_mut().flatten().zip(flows) {
            *utility +=
                super::planner::utility(flow, tuning.theta) * meter.rate(source, first) / total;
        }
    }
    utilities
}

/// A number, `open` or `shut`.
pub fn threshold_json(threshold: f32) -> serde_json::Value {
    let text = threshold_text(threshold);
    text.parse::<serde_json::Number>().map_or_else(|_| text.into(), Into::into)
}

pub fn threshold_text(threshold: f32) -> String {
    match threshold {
        f32::NEG_INFINITY => "open".to_owned(),
        f32::INFINITY => "shut".to_owned(),
        threshold => threshold.to_string(),
    }
}
