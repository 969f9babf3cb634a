//! The workers of every stage, and how items are shared among them.

mod arrival_rates;
mod queues;
mod routing;
mod worker;

use fogline_core::time::SECOND_US;

pub(super) use self::arrival_rates::ArrivalRates;
pub(super) use self::queues::{Queues, StageQueues};
pub(super) use self::routing::{Replica, StageFlow, through};
use self::worker::Worker;
use super::settings::{ChainSettings, Placement};

/// A worker saves up no more turns than this while it is busy, nor owes more.
const MAX_CREDIT: f64 = 2.0;

pub(super) struct Workers {
    /// A stage on the sources has none.
    pub stages: Vec<Vec<Worker>>,
    /// Of those stages together.
    on_source_us: u64,
    /// The longest of any source.
    deadline_us: u64,
}

impl Workers {
    pub fn new(settings: &ChainSettings) -> Self {
        let devices = settings.devices();
        let stages = settings.stages.iter().map(|stage| {
            let worker = |name: &String| devices.binary_search(&name.as_str()).ok();
            let members = match &stage.place {
                Placement::Source => Vec::new(),
                Placement::Gateway => vec![None],
                Placement::Workers(names) => names.iter().map(worker).collect(),
            };
            members.into_iter().map(|member| Worker::new(member, stage.service_us)).collect()
        });
        let on_source = &settings.stages[..settings.stages_on_source()];
        Self {
            stages: stages.collect(),
            on_source_us: on_source.iter().map(|stage| stage.service_us).sum(),
            deadline_us: settings.sources.iter().map(|it| it.deadline_us).max().unwrap_or(0),
        }
    }

    /// The place of a member's worker, or the gateway's, at a stage.
    pub fn worker_of(&self, stage: usize, member: Option<usize>) -> Option<usize> {
        self.stages.get(stage)?.iter().position(|worker| worker.member == member)
    }

    /// The workers to plan with. A stage that has none for now is planned as if it had them all,
    /// since tighter thresholds would not help it.
    fn counted(replicas: &[Worker]) -> impl Iterator<Item = (usize, &Worker)> {
        let has_none = !replicas.iter().any(Worker::is_usable);
        replicas.iter().enumerate().filter(move |(_, worker)| has_none || worker.is_usable())
    }

    /// Works out each worker's share anew.
    pub fn route(&mut self, now_us: u64) {
        self.stages.iter_mut().flatten().for_each(|worker| worker.reconsider(now_us));
        let replicas =
            |workers: &Vec<Worker>| Self::counted(workers).map(|(_, it)| it.replica()).collect();
        let replicas: Vec<Vec<Replica>> = self.stages.iter().map(replicas).collect();
        let left_s = self.deadline_us.saturating_sub(self.on_source_us) as f64 / SECOND_US as f64;
        for (workers, shares) in self.stages.iter_mut().zip(routing::shares(&replicas, left_s)) {
            let places: Vec<usize> = Self::counted(workers).map(|(place, _)| place).collect();
            workers.iter_mut().for_each(|worker| worker.share = 0.0);
            places.into_iter().zip(shares).for_each(|(place, share)| workers[place].share = share);
        }
    }

    fn routed(&self, stage: usize) -> impl Iterator<Item = &Worker> {
        self.stages[stage].iter().filter(|worker| worker.share > 0.0)
    }

    /// The items a second that each stage can take.
    pub fn capacities(&self) -> Vec<f64> {
        let capacity = |stage: usize| match self.stages[stage][..] {
            [] => f64::INFINITY,
            _ => self.routed(stage).map(Worker::replica).map(|it| it.success / it.service_s).sum(),
        };
        (0..self.stages.len()).map(capacity).collect()
    }

    /// The most that an item should take from a stage on, if it never waits.
    pub fn longest_from_us(&self, stage: usize) -> u64 {
        let longest_us = |stage| self.routed(stage).map(Worker::longest_us).max().unwrap_or(0);
        (stage..self.stages.len()).map(longest_us).sum()
    }

    /// The same from its capture on.
    pub fn latency_us(&self) -> u64 {
        self.on_source_us + self.longest_from_us(0)
    }

    /// The free workers of a stage, from the one that is furthest behind its share.
    pub fn free(&self, stage: usize, now_us: u64) -> Vec<usize> {
        let replicas = &self.stages[stage];
        let is_free =
            |place: &usize| replicas[*place].share > 0.0 && replicas[*place].is_free(now_us);
        let mut free: Vec<usize> = (0..replicas.len()).filter(is_free).collect();
        let claim = |place: usize| replicas[place].credit + replicas[place].share;
        free.sort_by(|a, b| claim(*b).total_cmp(&claim(*a)));
        free
    }

    /// Notes that a worker was given an item.
    pub fn charge(&mut self, stage: usize, chosen: usize) {
        for (place, worker) in self.stages[stage].iter_mut().enumerate() {
            let credit = worker.credit + worker.share - f64::from(place == chosen);
            worker.credit = credit.clamp(-MAX_CREDIT, MAX_CREDIT);
        }
    }

    /// The worker that remembers a source's frames. It changes only while that one is out.
    pub fn home_of(&self, stage: usize, source: usize) -> Option<usize> {
        let replicas = &self.stages[stage];
        let mut in_order = (0..replicas.len()).map(|step| (source + step) % replicas.len());
        in_order.find(|place| replicas[*place].share > 0.0 && replicas[*place].is_usable())
    }
}
