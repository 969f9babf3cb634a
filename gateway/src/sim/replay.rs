//! Plays records through a world, reveals their labels late, and keeps the score.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use fogline_core::Key;
use fogline_core::internal::{Class, Schedule};

use super::tape::Tape;
use super::world::World;
use crate::deployment::{Deployment, Kind};
use crate::engine::{Decision, Notice, Outcomes, Output};
use crate::fusion::{CostMeter, FusionSettings, Method, Record, Scoreboard, share};
use crate::report::{Report, TroubleHistory};

/// The latency of a local network, where the period leaves time for it.
const LATENCY_US: u64 = 1_000;
/// Enough one-way trips to open a session and deliver what is owed in it.
const HANDSHAKE_TRIPS: u64 = 10;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ReplayOptions {
    /// The label of row n is revealed after row n + this is decided.
    pub label_delay: u64,
    /// The first rows, which are learned from but left out of every score and count.
    pub skip: u64,
    pub loss: f64,
    pub seed: u64,
}

/// A row, and what was made of it.
#[derive(Clone, Debug)]
pub(crate) struct Verdict {
    pub row: u64,
    pub decision: Decision,
    pub label: Option<Class>,
}

/// A row that is on its way.
#[derive(Clone, Copy, Debug)]
struct Played {
    row: u64,
    key: Key,
    label: Option<Class>,
}

/// The replay of a deployment's only task.
pub(crate) struct Replay {
    deployment: Arc<Deployment>,
    settings: FusionSettings,
    schedule: Schedule,
    options: ReplayOptions,
    world: World,
    tape: Tape,
    rows: u64,
    undecided: VecDeque<Played>,
    unrevealed: VecDeque<Played>,
    verdicts: VecDeque<Verdict>,
    scoreboard: Scoreboard,
    labels: Outcomes,
    costs: CostMeter,
    /// Each site's device, and how many sites share that.
    hosts: Vec<(usize, u64)>,
    trouble: TroubleHistory,
    /// The same rows by method `raw`, unlabelled, only to weigh its traffic.
    raw: Option<Box<Self>>,
}

fn stopwatch_ns() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

impl Replay {
    pub fn new(deployment: &Arc<Deployment>, options: ReplayOptions) -> Self {
        let plan = &deployment.tasks[0];
        let Kind::Fusion(settings) = &plan.kind;
        let Schedule { period_us, wait_us, .. } = plan.schedule;
        let latency_us = LATENCY_US.min(period_us.min(wait_us) / (2 * HANDSHAKE_TRIPS));
        let mut world = World::new(deployment, latency_us, options.seed);
        world.set_stopwatch(settings.method.has_trouble_sites().then_some(stopwatch_ns));
        let is_raw = settings.method == Method::Raw && plan.schedule.batch_us == 0;
        let mut hosts = vec![(0, 1); settings.sites.len()];
        for (device, sites) in settings.sites_by_device().values().enumerate() {
            sites.iter().for_each(|&site| hosts[site] = (device, sites.len() as u64));
        }
        Self {
            deployment: Arc::clone(deployment),
            settings: settings.clone(),
            schedule: plan.schedule,
            options,
            world,
            tape: Tape::new(settings),
            rows: 0,
            undecided: VecDeque::new(),
            unrevealed: VecDeque::new(),
            verdicts: VecDeque::new(),
            scoreboard: Scoreboard::new(&settings.classes),
            labels: Outcomes::default(),
            costs: CostMeter::default(),
            hosts,
            trouble: TroubleHistory::default(),
            raw: (!is_raw).then(|| Box::new(Self::new(&Arc::new(deployment.as_raw()), options))),
        }
    }

    /// Plays a record, whose key must be later than the last one's, to the eve of the next slot.
    pub fn play(&mut self, Record { key, readings, label }: Record) {
        if let Some(raw) = &mut self.raw {
            raw.play(Record { key, readings: readings.clone(), label: None });
            raw.verdicts.clear();
        }
        let counted = self.rows >= self.options.skip;
        if self.rows == 0 {
            self.world.network.metered = counted;
            self.world.set_clock(self.eve_us(key));
            self.world.connect();
            self.run_until(self.schedule.start_us(key));
        } else if self.world.now.unix_us < self.eve_us(key) {
            self.cross_gap_to(key);
        }
        (self.world.network.metered, self.world.network.loss) = (counted, self.options.loss);
        self.tape.readings = readings;
        self.undecided.push_back(Played { row: self.rows, key, label });
        self.rows += 1;
        self.run_until(self.eve_us(key.next()));
    }

    /// Decides the rows that are still waiting.
    pub fn finish(&mut self) {
        self.settle_before(Key(u64::MAX));
    }

    /// Runs on, unmetered and with the last readings, for as long as any row awaits its decision.
    fn settle_before(&mut self, key: Key) {
        (self.world.network.metered, self.world.network.loss) = (false, 0.0);
        while !self.undecided.is_empty() && self.world.now.unix_us < self.eve_us(key) {
            self.run_until(self.world.now.unix_us + self.schedule.period_us);
        }
    }

    /// Nothing happened in a gap, so the date leaps it, and the handshake that follows is free.
    fn cross_gap_to(&mut self, key: Key) {
        self.settle_before(key);
        self.world.set_clock(self.eve_us(key));
        self.run_until(self.schedule.start_us(key));
    }

    /// The last moment from which a handshake ends before the slot starts.
    fn eve_us(&self, key: Key) -> u64 {
        self.schedule.start_us(key) - HANDSHAKE_TRIPS * self.world.network.latency_us
    }

    fn run_until(&mut self, unix_us: u64) {
        while self.world.step(unix_us, &mut self.tape) {
            self.take_outputs();
        }
    }

    fn take_outputs(&mut self) {
        while let Some(output) = self.world.gateway.poll_output() {
            match output {
                Output::Decision { decision, .. } => self.handle_decision(decision),
                Output::Receipt(receipt) => self.labels += receipt.records,
                Output::Notice { notice: Notice::Trouble(event), .. } => {
                    self.trouble.add(event, self.rows - 1)
                }
                Output::Notice { notice: notice @ Notice::MemoryCap { .. }, .. } => {
                    tracing::warn!("{notice}")
                }
                Output::Notice { .. } => {}
            }
        }
    }

    fn handle_decision(&mut self, decision: Decision) {
        let Some(played) = self.undecided.pop_front_if(|played| played.key == decision.key) else {
            return;
        };
        if played.row >= self.options.skip {
            if let Some(label) = played.label {
                self.scoreboard.score(decision.vote, label);
            }
            if let Some(effort) = &decision.effort {
                self.costs.add(
                    self.hosts
                        .iter()
                        .map(|&(device, sites)| self.world.hosts[device].busy_ns / sites),
                    effort,
                );
            }
        }
        self.world.hosts.iter_mut().for_each(|host| host.busy_ns = 0);
        self.verdicts.push_back(Verdict { row: played.row, decision, label: played.label });
        self.unrevealed.push_back(played);
        let due = self
            .unrevealed
            .pop_front_if(|oldest| played.row - oldest.row >= self.options.label_delay);
        if let Some(Played { key, label: Some(class), .. }) = due {
            self.scoreboard.reveal(class);
            let label =
                serde_json::json!({ "key": key.0, "class": self.settings.classes.name(class) });
            self.world.gateway.handle_label(self.world.now, 0, label.to_string().as_bytes());
        }
    }

    /// The next row that has been decided.
    pub fn poll_verdict(&mut self) -> Option<Verdict> {
        self.verdicts.pop_front()
    }

    pub fn report(&self) -> Report {
        let traffic = self.world.network.traffic();
        let raw_bytes = self.raw.as_deref().unwrap_or(self).world.network.traffic().bytes;
        Report {
            deployment: self.deployment.name.clone(),
            task: self.deployment.tasks[0].name.clone(),
            method: self.settings.method.name(),
            records: self.rows,
            skipped: self.options.skip.min(self.rows),
            label_delay: self.options.label_delay,
            loss: self.options.loss,
            seed: self.options.seed,
            period_us: self.schedule.period_us,
            scores: self.scoreboard.scores(&self.settings.classes),
            labels: self.labels,
            bytes: traffic.bytes,
            messages: traffic.packets,
            raw_bytes,
            share_of_raw: share(traffic.bytes, raw_bytes),
            costs: self.costs.costs(self.settings.width()),
            trouble_sites: self.settings.method.has_trouble_sites().then(|| self.trouble.clone()),
        }
    }

    #[cfg(test)]
    pub fn set_loss(&mut self, loss: f64) {
        self.options.loss = loss;
    }

    /// Stops every machine, and starts new ones from their snapshots.
    #[cfg(test)]
    pub fn restart(&mut self) -> Result<(), fogline_core::RestoreError> {
        let mut world =
            World::new(&self.deployment, self.world.network.latency_us, !self.options.seed);
        world.gateway.recover(
            world.now,
            0,
            crate::engine::Recovered::open(&self.world.gateway.snapshot(0))?,
            None,
        );
        for (mut host, old) in std::mem::take(&mut world.hosts).into_iter().zip(&self.world.hosts) {
            host.device = host
                .device
                .restore(&fogline_agent::internal::snapshot(&old.device), &mut self.tape)?;
            world.hosts.push(host);
        }
        world.set_clock(self.world.now.unix_us);
        world.connect();
        self.world = world;
        Ok(())
    }
}
