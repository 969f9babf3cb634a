//! A chain's schedule before anything is measured, as `plan` prints it.

use std::collections::BTreeMap;
use std::fmt;
use std::fmt::{Display, Formatter};

use fogline_host::wording::{TextTable, percent, quoted};
use serde::Serialize;

use super::turns::Infeasible;
use super::{pipeline, rates, requests, turns};
use crate::clock::seconds;
use crate::kinds::chain::settings::{ChainSettings, Placement, Scheduler};
use crate::kinds::chain::workers::Workers;

/// Its JSON keys are public, and are kept.
#[derive(Debug, Serialize)]
pub struct Forecast {
    task: String,
    scheduler: &'static str,
    feasible: bool,
    /// Why not, and what to change.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    cycle_s: Option<f64>,
    discharge_rate: f64,
    latency_s: f64,
    sources: BTreeMap<String, SourcePlan>,
    stages: Vec<StagePlan>,
}

#[derive(Debug, Serialize)]
struct SourcePlan {
    rate: f64,
    quota: Option<u32>,
    worst_delay_s: Option<f64>,
    requested_rate: f64,
    deadline_s: f64,
}

#[derive(Debug, Serialize)]
struct StagePlan {
    name: String,
    /// `source`, `gateway` or `workers`.
    runs_on: &'static str,
    workers: Vec<String>,
    /// In items a second; `None` on the sources.
    capacity: Option<f64>,
    /// The share of all items that it can take.
    can_take: f64,
}

impl Forecast {
    pub fn of(task: &str, settings: &ChainSettings) -> Self {
        let mut workers = Workers::new(settings);
        workers.route(0);
        let (pipeline, requests) = (pipeline(settings, &workers, |_| 1.0), requests(settings));
        let rates = rates::share_out(&requests, settings.discharge_rate.unwrap_or(f64::INFINITY));
        let mut sources: Vec<_> = (requests.iter().zip(rates))
            .map(|(request, rate)| SourcePlan {
                rate,
                quota: None,
                worst_delay_s: None,
                requested_rate: request.rate,
                deadline_s: request.deadline_s,
            })
            .collect();
        let (mut cycle_s, mut reason) = (None, None);
        if settings.scheduler == Scheduler::Turns {
            match turns::plan(pipeline, &requests) {
                Ok(cycle) => {
                    cycle_s = Some(rounded(cycle.length_s));
                    for (source, turn) in sources.iter_mut().zip(cycle.turns) {
                        (source.rate, source.quota) = (turn.rate, Some(turn.quota));
                        source.worst_delay_s = Some(rounded(turn.worst_delay_s));
                    }
                }
                Err(trouble) => reason = Some(why_infeasible(trouble, settings)),
            }
        }
        let total: f64 = sources.iter().map(|source| source.rate).sum();
        let stages = stage_plans(settings, &workers, total);
        let reason = reason.or_else(|| bottleneck(settings, &workers, &sources, &stages));
        sources.iter_mut().for_each(|source| source.rate = rounded(source.rate));
        Self {
            task: task.to_owned(),
            scheduler: settings.method_name(),
            feasible: reason.is_none(),
            reason,
            cycle_s,
            discharge_rate: rounded(pipeline.discharge_rate),
            latency_s: rounded(pipeline.latency_s),
            sources: settings.source_names().into_iter().zip(sources).collect(),
            stages,
        }
    }

    pub fn is_feasible(&self) -> bool {
        self.feasible
    }
}

fn stage_plans(settings: &ChainSettings, workers: &Workers, total_rate: f64) -> Vec<StagePlan> {
    let stages = settings.stages.iter().zip(workers.capacities());
    let plans = stages.map(|(stage, capacity)| {
        // On the sources, it is the busiest device that counts.
        let on_device = |device: &str| {
            let own = settings.sources.iter().filter(|source| source.device == device);
            own.map(|source| source.rate).sum::<f64>()
        };
        let busiest = settings.sources.iter().map(|it| on_device(&it.device)).fold(0.0, f64::max);
        let (runs_on, can_take) = match &stage.place {
            Placement::Source => ("source", 1.0 / (busiest * seconds(stage.service_us))),
            Placement::Gateway => ("gateway", capacity / total_rate),
            Placement::Workers(_) => ("workers", capacity / total_rate),
        };
        StagePlan {
            name: stage.role.name.clone(),
            runs_on,
            workers: stage.workers().to_vec(),
            capacity: Some(rounded(capacity)).filter(|capacity| capacity.is_finite()),
            can_take: rounded(can_take.min(1.0)),
        }
    });
    plans.collect()
}

/// What no threshold can mend: a chain that is longer than a deadline, or a first stage that is
/// slower than its sources.
fn bottleneck(
    settings: &ChainSettings,
    workers: &Workers,
    sources: &[SourcePlan],
    stages: &[StagePlan],
) -> Option<String> {
    let latency_s = seconds(workers.latency_us());
    let active = sources.iter().zip(&settings.sources).filter(|(plan, _)| plan.rate > 0.0);
    let tightest = active.min_by(|a, b| a.0.deadline_s.total_cmp(&b.0.deadline_s));
    if let Some((plan, source)) = tightest.filter(|(plan, _)| plan.deadline_s < latency_s) {
        return Some(format!(
            "the stages take {} s together, and source {} has a deadline of {} s. Raise its `deadline`, or use faster stages",
            rounded(latency_s),
            quoted(&source.name),
            plan.deadline_s
        ));
    }
    let first = stages.first().filter(|first| first.can_take < 1.0)?;
    Some(format!(
        "stage {} sees every item, and can take only {} of them. Lower the sources' rates, give it more `workers`, or put a quicker stage before it",
        quoted(&first.name),
        percent(Some(first.can_take))
    ))
}

pub(crate) fn why_infeasible(trouble: Infeasible, settings: &ChainSettings) -> String {
    let source = &settings.sources[trouble.source];
    let round_up = |value: f64| (rounded(value * 1e3)).ceil() / 1e3;
    let faster = trouble.least_discharge_rate.map_or_else(String::new, |rate| {
        format!(", or the discharge rate to {} items a second", round_up(rate))
    });
    format!(
        "even with one item a turn, source {} would wait longer than its deadline of {} s. Raise its `deadline` to {} s{faster}; or shorten `latency` or `switch_time`; or use scheduler = \"continuous\", which has no gaps",
        quoted(&source.name),
        seconds(source.deadline_us),
        round_up(trouble.least_deadline_s)
    )
}

/// Without the noise of floating point.
fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

impl Display for Forecast {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "Task {}, by scheduler {}, ", self.task, self.scheduler)?;
        match (&self.reason, self.cycle_s) {
            (Some(reason), _) => writeln!(f, "is NOT feasible: {reason}.")?,
            (None, Some(cycle_s)) => writeln!(
                f,
                "is feasible: a cycle of {cycle_s:.3} s, at {:.3} items a second and {:.3} s of latency.",
                self.discharge_rate, self.latency_s
            )?,
            (None, None) => writeln!(f, "is feasible: items are served as they come.")?,
        }
        let figure =
            |value: Option<f64>| value.map_or_else(|| "-".to_owned(), |it| format!("{it:.3}"));
        let mut sources = TextTable::new("<>>>>>");
        sources.row([
            "source",
            "asks for",
            "gets",
            "items a turn",
            "worst delay, s",
            "deadline, s",
        ]);
        for (name, plan) in &self.sources {
            let quota = plan.quota.map_or_else(|| "-".to_owned(), |quota| quota.to_string());
            let [asked, rate, worst, deadline] = [
                Some(plan.requested_rate),
                Some(plan.rate),
                plan.worst_delay_s,
                Some(plan.deadline_s),
            ]
            .map(figure);
            sources.row([name, &asked, &rate, &quota, &worst, &deadline]);
        }
        let mut stages = TextTable::new("<>><");
        stages.row(["stage", "items a second", "share of all", "runs on"]);
        for StagePlan { name, runs_on, workers, capacity, can_take } in &self.stages {
            let place =
                if workers.is_empty() { format!("the {runs_on}") } else { workers.join(", ") };
            stages.row([name, &figure(*capacity), &percent(Some(*can_take)), &place]);
        }
        write!(f, "\nItems a second\n{sources}\nWhat each stage can take\n{stages}")
    }
}
