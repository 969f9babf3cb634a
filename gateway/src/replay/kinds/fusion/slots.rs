//! Follows a fusion task's slots: scores each room's decisions, and reveals the labels.

use std::collections::VecDeque;
use std::sync::Arc;

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_engine::deployment::Deployment;
use fogline_engine::kinds::fusion::{CostMeter, FusionSettings};
use fogline_engine::scores::Guesses;
use fogline_engine::task::{Decision, Notice, Output};

use super::Judge;
use super::report::TroubleHistory;
use crate::replay::evaluator::Evaluator;
use crate::replay::player::{Player, Referee};
use crate::replay::report::Report;
use crate::replay::{ReplayOptions, ScoredDecision};
use crate::sim::World;

/// A room's part in a slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RoomRow {
    pub row: u64,
    pub label: Option<Class>,
    /// Where records have ids.
    pub id: Option<u64>,
}

/// A slot that is on its way.
#[derive(Default)]
struct OpenSlot {
    key: Key,
    /// By room. One that has no row then has none.
    turns: Vec<Option<RoomRow>>,
    awaited: usize,
    forecasts: Vec<UnscoredDecision>,
}

/// A decision, until the slot that it is about has been played.
struct UnscoredDecision {
    row: u64,
    room: usize,
    decision: Decision,
    /// Made when it was, from what had been revealed by then.
    guesses: Guesses,
}

struct Secret {
    row: u64,
    room: usize,
    key: Key,
    class: Class,
    /// Whether there was a row a horizon earlier, which it can train.
    has_record: bool,
}

pub(crate) struct SlotMatcher {
    options: ReplayOptions,
    horizon: u64,
    scorer: Evaluator,
    /// The row that was played last.
    row: u64,
    undecided: VecDeque<OpenSlot>,
    /// The last slot that was closed, whose vectors the next one takes.
    closed: OpenSlot,
    forecasts: VecDeque<UnscoredDecision>,
    unrevealed: VecDeque<Secret>,
    /// Scratch, by room.
    has_record: Vec<bool>,
    costs: CostMeter,
    /// The features of one record.
    width: usize,
    /// For each room, each site's device and how many sites share that.
    hosts: Vec<Vec<(usize, u64)>>,
    /// `None` under a method that has no trouble sites, and in a fleet, whose rooms each have their own.
    trouble: Option<TroubleHistory>,
}

impl Judge for SlotMatcher {
    fn new(
        deployment: &Arc<Deployment>,
        settings: &FusionSettings,
        options: ReplayOptions,
    ) -> Self {
        let all = settings.unrolled();
        let mut hosts = vec![(0, 0); all.sites.len()];
        for (device, sites) in all.sites_by_device().values().enumerate() {
            sites.iter().for_each(|&site| hosts[site] = (device, sites.len() as u64));
        }
        let has_history = settings.method.has_trouble_sites() && settings.fleet.is_none();
        Self {
            options,
            horizon: settings.horizon_slots.into(),
            scorer: Evaluator::new(deployment, options),
            row: 0,
            undecided: VecDeque::new(),
            closed: OpenSlot::default(),
            forecasts: VecDeque::new(),
            unrevealed: VecDeque::new(),
            has_record: vec![false; all.sites.len() / settings.sites.len()],
            costs: CostMeter::default(),
            width: settings.width(),
            hosts: hosts.chunks(settings.sites.len()).map(<[_]>::to_vec).collect(),
            trouble: has_history.then(TroubleHistory::default),
        }
    }

    fn expect(&mut self, key: Key, turns: &[Option<RoomRow>]) {
        self.row = turns.iter().flatten().map(|turn| turn.row).fold(self.row, u64::max);
        let mut played = std::mem::take(&mut self.closed);
        (played.key, played.awaited) = (key, turns.iter().flatten().count());
        turns.clone_into(&mut played.turns);
        self.undecided.push_back(played);
    }

    /// Gives up on the decisions that are about a time after the recording's end.
    fn finish(&mut self) {
        std::mem::take(&mut self.forecasts).into_iter().for_each(|it| self.judge(it, None));
    }

    fn scorer(&mut self) -> &mut Evaluator {
        &mut self.scorer
    }

    fn report(&self, player: &Player) -> Report {
        let (costs, trouble_sites) = (self.costs.costs(self.width), self.trouble.clone());
        Report { costs, trouble_sites, ..self.scorer.report(player) }
    }
}

impl SlotMatcher {
    fn handle_decision(&mut self, decision: Decision, world: &mut World) {
        let room = self.scorer.room_of(&decision);
        let place = self.undecided.binary_search_by_key(&decision.key, |played| played.key);
        let Some(played) = place.ok().map(|place| &mut self.undecided[place]) else { return };
        let Some(RoomRow { row, .. }) = played.turns[room] else { return };
        if let Some(effort) = decision.effort.as_ref().filter(|_| row >= self.options.skip) {
            self.costs.count(effort);
            if world.stopwatch.is_some() {
                let busy_ns = |&(device, sites): &(usize, u64)| world.hosts[device].busy_ns / sites;
                self.costs.time(self.hosts[room].iter().map(busy_ns), effort);
            }
        }
        if world.stopwatch.is_some() {
            self.hosts[room].iter().for_each(|&(device, _)| world.hosts[device].busy_ns = 0);
        }
        played.awaited -= 1;
        played.forecasts.push(UnscoredDecision {
            row,
            room,
            decision,
            guesses: self.scorer.guesses(room),
        });
        // No label of a slot is revealed before every room has decided it, or a shared model could tell.
        while let Some(played) = self.undecided.pop_front_if(|played| played.awaited == 0) {
            self.close(played, world);
        }
    }

    fn close(&mut self, mut played: OpenSlot, world: &mut World) {
        let OpenSlot { key, ref turns, ref mut forecasts, .. } = played;
        forecasts.sort_unstable_by_key(|forecast| (forecast.row, forecast.room));
        let last_row = forecasts.last().map_or(0, |last| last.row);
        let first_secret = self.unrevealed.len();
        self.unrevealed.extend(forecasts.iter().filter_map(
            |&UnscoredDecision { row, room, .. }| {
                Some(Secret { row, room, key, class: turns[room]?.label?, has_record: false })
            },
        ));
        self.forecasts.extend(forecasts.drain(..));
        self.has_record.fill(false);
        let horizon = self.horizon;
        let about = |forecast: &UnscoredDecision| Key(forecast.decision.key.0 + horizon);
        while let Some(forecast) = self.forecasts.pop_front_if(|it| about(it) <= key) {
            // What a gap hides is not known, so a decision about it is not scored.
            let turn = turns[forecast.room].filter(|_| about(&forecast) == key);
            self.has_record[forecast.room] = turn.is_some();
            self.judge(forecast, turn.and_then(|turn| turn.label));
        }
        for secret in self.unrevealed.range_mut(first_secret..) {
            secret.has_record = self.has_record[secret.room];
        }
        self.closed = played;
        while let Some(Secret { room, key, class, has_record, .. }) =
            self.unrevealed.pop_front_if(|oldest| last_row - oldest.row >= self.options.label_delay)
        {
            self.scorer.reveal(room, class);
            if has_record {
                self.scorer.send_label(room, key, class, world);
            }
        }
    }

    fn judge(
        &mut self,
        UnscoredDecision { row, room, decision, guesses }: UnscoredDecision,
        label: Option<Class>,
    ) {
        label.into_iter().for_each(|it| self.scorer.score(row, room, decision.vote, it, guesses));
        self.scorer.verdicts.push_back(ScoredDecision { row, decision, label });
    }
}

impl Referee for SlotMatcher {
    fn observe(&mut self, world: &mut World) {
        while let Some(output) = world.gateway.poll_output() {
            match (output, &mut self.trouble) {
                (Output::Decision { decision, .. }, _) => self.handle_decision(decision, world),
                (Output::Receipt(receipt), _) => self.scorer.labels += receipt.records,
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
