//! The replay of a fusion task.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use fogline_core::internal::Class;
use fogline_core::{Key, Reading};

use super::player::{Player, Referee};
use super::rows::TableRow;
use super::world::World;
use super::{Playback, ReplayOptions, Verdict};
use crate::deployment::{Classes, Deployment};
use crate::engine::{Decision, Notice, Outcomes, Output};
use crate::fusion::{CostMeter, Method};
use crate::report::{Report, Scoreboard, TroubleHistory, share};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub key: Key,
    /// Every site's, one site after another.
    pub readings: Vec<Reading>,
    pub label: Option<Class>,
}

/// A row that is on its way.
#[derive(Clone, Copy, Debug)]
struct Played {
    row: u64,
    key: Key,
    label: Option<Class>,
}

pub(crate) struct Replay {
    pub(super) player: Player,
    umpire: Umpire,
    /// The same rows by method `raw`, unlabelled, only to weigh its traffic.
    raw: Option<Box<Self>>,
}

struct Umpire {
    options: ReplayOptions,
    classes: Classes,
    /// The row that was played last.
    row: u64,
    undecided: VecDeque<Played>,
    unrevealed: VecDeque<Played>,
    verdicts: VecDeque<Verdict>,
    scoreboard: Scoreboard,
    labels: Outcomes,
    costs: CostMeter,
    /// Each site's device, and how many sites share that.
    hosts: Vec<(usize, u64)>,
    /// `None` under a method that has no trouble sites.
    trouble: Option<TroubleHistory>,
}

fn stopwatch_ns() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

impl Replay {
    pub fn new(deployment: &Arc<Deployment>, options: ReplayOptions) -> Self {
        let (plan, mut player) = (&deployment.tasks[0], Player::new(deployment, options));
        let method = plan.fusion().map(|settings| settings.method);
        let has_trouble_sites = method.is_some_and(Method::has_trouble_sites);
        player.world.set_stopwatch(has_trouble_sites.then_some(stopwatch_ns));
        let devices =
            plan.fusion().into_iter().flat_map(|settings| settings.sites_by_device().into_values());
        let mut hosts: Vec<_> = devices
            .enumerate()
            .flat_map(|(device, sites)| {
                sites.clone().into_iter().map(move |site| (site, (device, sites.len() as u64)))
            })
            .collect();
        hosts.sort_unstable();
        let umpire = Umpire {
            options,
            classes: plan.classes().clone(),
            row: 0,
            undecided: VecDeque::new(),
            unrevealed: VecDeque::new(),
            verdicts: VecDeque::new(),
            scoreboard: Scoreboard::new(plan.classes()),
            labels: Outcomes::default(),
            costs: CostMeter::default(),
            hosts: hosts.into_iter().map(|(_, host)| host).collect(),
            trouble: has_trouble_sites.then(TroubleHistory::default),
        };
        let differs_from_raw =
            method.is_some_and(|method| method != Method::Raw || plan.schedule.batch_us > 0);
        Self {
            player,
            umpire,
            raw: differs_from_raw
                .then(|| Box::new(Self::new(&Arc::new(deployment.as_raw()), options))),
        }
    }

    pub fn play(&mut self, Record { key, readings, label }: Record) {
        if let Some(raw) = &mut self.raw {
            raw.play(Record { key, readings: readings.clone(), label: None });
            raw.umpire.verdicts.clear();
        }
        self.player.cue(key, &mut self.umpire);
        self.umpire.row = self.player.rows;
        self.umpire.undecided.push_back(Played { row: self.player.rows, key, label });
        self.player.play(key, readings, &mut self.umpire);
    }

    #[cfg(test)]
    pub fn set_loss(&mut self, loss: f64) {
        self.player.options.loss = loss;
    }
}

impl Playback for Replay {
    fn play_row(&mut self, TableRow { key, readings, labels, .. }: TableRow) {
        self.play(Record { key, readings, label: labels[0] });
    }

    fn finish(&mut self) {
        self.player.finish(&mut self.umpire);
    }

    fn poll_verdict(&mut self) -> Option<Verdict> {
        self.umpire.verdicts.pop_front()
    }

    fn report(&self) -> Report {
        let Umpire { scoreboard, classes, labels, costs, trouble, .. } = &self.umpire;
        let report = self.player.report(scoreboard.scores(classes), *labels);
        let raw_bytes = self.raw.as_deref().unwrap_or(self).player.world.network.traffic().bytes;
        Report {
            raw_bytes: Some(raw_bytes),
            share_of_raw: share(report.bytes, raw_bytes),
            costs: costs.costs(self.player.tape.width()),
            trouble_sites: trouble.clone(),
            ..report
        }
    }
}

impl Referee for Umpire {
    fn observe(&mut self, world: &mut World) {
        while let Some(output) = world.gateway.poll_output() {
            match (output, &mut self.trouble) {
                (Output::Decision { decision, .. }, _) => self.handle_decision(decision, world),
                (Output::Receipt(receipt), _) => self.labels += receipt.records,
                (Output::Notice { notice: Notice::Trouble(event), .. }, Some(trouble)) => {
                    trouble.add(event, self.row)
                }
                (Output::Notice { notice: notice @ Notice::MemoryCap { .. }, .. }, _) => {
                    tracing::warn!("{notice}")
                }
                (Output::Notice { .. }, _) => {}
            }
        }
    }

    fn is_waiting(&self) -> bool {
        !self.undecided.is_empty()
    }
}

impl Umpire {
    fn handle_decision(&mut self, decision: Decision, world: &mut World) {
        let Some(played) = self.undecided.pop_front_if(|played| played.key == decision.key) else {
            return;
        };
        if played.row >= self.options.skip {
            if let Some(label) = played.label {
                self.scoreboard.score(decision.vote, label);
            }
            if let Some(effort) = &decision.effort {
                self.costs.add(
                    self.hosts.iter().map(|&(device, sites)| world.hosts[device].busy_ns / sites),
                    effort,
                );
            }
        }
        world.hosts.iter_mut().for_each(|host| host.busy_ns = 0);
        self.verdicts.push_back(Verdict { row: played.row, decision, label: played.label });
        self.unrevealed.push_back(played);
        let due = self
            .unrevealed
            .pop_front_if(|oldest| played.row - oldest.row >= self.options.label_delay);
        if let Some(Played { key, label: Some(class), .. }) = due {
            self.scoreboard.reveal(Some(class));
            let label = serde_json::json!({ "key": key.0, "class": self.classes.name(class) });
            world.gateway.handle_label(world.now, 0, label.to_string().as_bytes());
        }
    }
}
