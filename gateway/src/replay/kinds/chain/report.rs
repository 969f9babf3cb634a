//! What a replay found of a chain.

use std::collections::BTreeMap;
use std::fmt;
use std::fmt::Formatter;

use fogline_engine::kinds::chain::{ChainStatus, ItemCounts, threshold_json, threshold_text};
use fogline_engine::scores::share;
use fogline_host::wording::{TextTable, grouped, percent};
use serde::Serialize;

use crate::replay::report::{Headline, KindReport, Measure};

/// Its JSON keys are a public interface.
#[derive(Clone, Debug, Serialize)]
pub(super) struct ChainReport {
    #[serde(flatten)]
    whole: Results,
    stage_share: BTreeMap<String, Option<f64>>,
    sources: BTreeMap<String, SourceReport>,
    /// Each stage's workers, as of the end.
    workers: BTreeMap<String, serde_json::Value>,
    #[serde(skip)]
    status: ChainStatus,
}

#[derive(Clone, Debug, Serialize)]
struct Results {
    utility: Option<f64>,
    on_time: Option<f64>,
    /// Of the items that were served.
    served_on_time: Option<f64>,
    items: ItemCounts,
}

#[derive(Clone, Debug, Serialize)]
struct SourceReport {
    #[serde(flatten)]
    results: Results,
    rate: f64,
    theta: f64,
    taught_by: &'static str,
    /// A number, `open` or `shut`.
    thresholds: BTreeMap<String, serde_json::Value>,
}

impl Results {
    fn new(items: ItemCounts, gain: f64) -> Self {
        Self {
            utility: (items.labelled > 0).then(|| gain / items.labelled as f64),
            on_time: items.on_time(),
            served_on_time: share(items.served() - items.late, items.served()),
            items,
        }
    }
}

impl ChainReport {
    /// From each source's scored items, how many of them ran each stage, and the chain at the end.
    pub fn new(counts_by_source: &[ItemCounts], runs: &[u64], status: ChainStatus) -> Self {
        let (mut whole, mut gain) = (ItemCounts::default(), 0.0);
        let names = || status.stages.iter().map(|stage| stage.name.clone());
        let sources = status.sources.iter().zip(counts_by_source).map(|(source, counts)| {
            let own_gain = counts.gain(source.usual_theta);
            whole += *counts;
            gain += own_gain;
            let report = SourceReport {
                results: Results::new(*counts, own_gain),
                rate: source.rate,
                theta: source.theta,
                taught_by: source.taught_by,
                thresholds: names()
                    .zip(source.thresholds.iter().copied().map(threshold_json))
                    .collect(),
            };
            (source.name.clone(), report)
        });
        let sources = sources.collect();
        let workers = status.stages.iter().map(|stage| serde_json::json!(stage.workers));
        Self {
            whole: Results::new(whole, gain),
            stage_share: names().zip(runs.iter().map(|runs| share(*runs, whole.items()))).collect(),
            sources,
            workers: names().zip(workers).collect(),
            status,
        }
    }
}

fn utility_text(utility: Option<f64>) -> String {
    utility.map_or_else(|| "-".to_owned(), |it| format!("{it:.4}"))
}

impl KindReport for ChainReport {
    fn headline(&self) -> Option<Headline> {
        let text =
            format!("{} / {}", utility_text(self.whole.utility), percent(self.whole.on_time));
        Some(Headline {
            heading: "utility / on time",
            text,
            measure: Measure::Utility,
            merit: self.whole.utility,
        })
    }

    fn write_first(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut results = TextTable::new("<>>>>>>>>>");
        #[rustfmt::skip]
        results.row(["source", "items", "utility", "on time", "passed", "late", "expired", "overflowed", "failed", "lost"]);
        let sources = self.sources.iter().map(|(name, source)| (name.as_str(), &source.results));
        for (name, Results { utility, on_time, items, .. }) in sources.chain([("all", &self.whole)])
        {
            let utility = utility_text(*utility);
            let ItemCounts { passed, late, expired, overflowed, failed, lost, .. } = *items;
            let [all, passed, late, expired, overflowed, failed, lost] =
                [items.items(), passed, late, expired, overflowed, failed, lost].map(grouped);
            let on_time = percent(*on_time);
            results.row([
                name,
                &all,
                &utility,
                &on_time,
                &passed,
                &late,
                &expired,
                &overflowed,
                &failed,
                &lost,
            ]);
        }
        let mut stages = TextTable::new("<><");
        stages.row(["stage", "ran on", "workers' shares"]);
        for stage in &self.status.stages {
            let workers = stage.workers.iter().map(|worker| {
                let device = worker.device.as_deref().unwrap_or("the gateway");
                format!("{device} {:.0}%", 100.0 * worker.share)
            });
            let workers = workers.collect::<Vec<_>>().join(", ");
            let workers = if workers.is_empty() { "each source" } else { &workers };
            stages.row([&stage.name, &percent(self.stage_share[&stage.name]), workers]);
        }
        let mut points = TextTable::new("<<<");
        points.row(["source", "taught by", "thresholds, stage by stage"]);
        for source in &self.status.sources {
            let thresholds: Vec<_> =
                source.thresholds.iter().map(|it| threshold_text(*it)).collect();
            points.row([&source.name, source.taught_by, &thresholds.join(", ")]);
        }
        write!(f, "\nSources\n{results}\nStages\n{stages}\nOperating points at the end\n{points}")
    }
}
