//! Stages on the virtual clock. Each really scores its items, and takes its declared time over it.

use std::collections::{BTreeMap, VecDeque};

use fogline_core::{Instant, Key};
use fogline_engine::deployment::Deployment;
use fogline_engine::kinds::chain::ChainSettings;
use fogline_host::stages::{Programs, StageExecutor, StageId, StageOrder, StageReport};

/// The device that runs a stage, or `None` for the gateway.
pub(super) type StageHost = Option<usize>;

#[derive(Default)]
pub struct SimulatedStages {
    /// Every simulated device has them all.
    pub programs: Programs,
    /// Each with the time until which it is busy.
    benches: BTreeMap<(StageHost, StageId), (StageExecutor, Instant)>,
    /// By the time at which they are due.
    reports: VecDeque<(Instant, StageHost, StageId, StageReport)>,
    /// How many times longer than declared some runners take.
    pub slowness: BTreeMap<StageHost, u64>,
    /// For each stage, how many jobs it has had of items from some key on.
    pub runs: Option<(Key, Vec<u64>)>,
}

impl SimulatedStages {
    pub fn take(
        &mut self,
        deployment: &Deployment,
        now: Instant,
        runner: StageHost,
        post: StageId,
        order: StageOrder,
    ) {
        let (bench, busy_until) = self.benches.entry((runner, post)).or_default();
        if let StageOrder::Score(key, _) = &order {
            let task = deployment.tasks.iter().find(|task| post.channel == task.id.into());
            let stage = task.and_then(|task| {
                task.settings_as::<ChainSettings>()?.stages.get(usize::from(post.stage))
            });
            let slowness = self.slowness.get(&runner).unwrap_or(&1);
            *busy_until =
                now.max(*busy_until).after(stage.map_or(0, |it| it.service_us * slowness));
            if let Some((_, runs)) = self.runs.as_mut().filter(|(first, _)| first <= key) {
                runs[usize::from(post.stage)] += 1;
            }
        }
        let (due, report) = (now.max(*busy_until), bench.carry_out(order, &self.programs));
        let place = self.reports.partition_point(|(at, ..)| *at <= due);
        self.reports.insert(place, (due, runner, post, report));
    }

    pub fn poll_report(&mut self, now: Instant) -> Option<(StageHost, StageId, StageReport)> {
        let (_, runner, post, report) = self.reports.pop_front_if(|(at, ..)| *at <= now)?;
        Some((runner, post, report))
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.reports.front().map(|(at, ..)| *at)
    }

    /// A process has ended, and its stages with it.
    #[cfg(test)]
    pub fn disband(&mut self, gone: StageHost) {
        self.benches.retain(|(runner, _), _| *runner != gone);
        self.reports.retain(|(_, runner, ..)| *runner != gone);
    }
}
