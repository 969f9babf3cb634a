//! Stages on the virtual clock. Each really scores its items, and takes its declared time over it.

use std::collections::{BTreeMap, VecDeque};

use fogline_agent::internal::{Bench, Order, Post, Programs, Report};
use fogline_core::{Instant, Key};

use crate::deployment::Deployment;

/// The device that runs a stage, or `None` for the gateway.
pub(super) type Runner = Option<usize>;

#[derive(Default)]
pub(super) struct Crews {
    /// Every simulated device has them all.
    pub programs: Programs,
    /// Each with the time until which it is busy.
    benches: BTreeMap<(Runner, Post), (Bench, Instant)>,
    /// By the time at which they are due.
    reports: VecDeque<(Instant, Runner, Post, Report)>,
    /// How many times longer than declared some runners take.
    pub slowness: BTreeMap<Runner, u64>,
    /// For each stage, how many jobs it has had of items from some key on.
    pub runs: Option<(Key, Vec<u64>)>,
}

impl Crews {
    pub fn take(
        &mut self,
        deployment: &Deployment,
        now: Instant,
        runner: Runner,
        post: Post,
        order: Order,
    ) {
        let (bench, busy_until) = self.benches.entry((runner, post)).or_default();
        if let Order::Score(key, _) = &order {
            let task = deployment.tasks.iter().find(|task| post.channel == task.id.into());
            let stage = task.and_then(|task| task.chain()?.stages.get(usize::from(post.stage)));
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

    pub fn poll_report(&mut self, now: Instant) -> Option<(Runner, Post, Report)> {
        let (_, runner, post, report) = self.reports.pop_front_if(|(at, ..)| *at <= now)?;
        Some((runner, post, report))
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.reports.front().map(|(at, ..)| *at)
    }

    /// A process has ended, and its stages with it.
    #[cfg(test)]
    pub fn disband(&mut self, gone: Runner) {
        self.benches.retain(|(runner, _), _| *runner != gone);
        self.reports.retain(|(_, runner, ..)| *runner != gone);
    }
}
