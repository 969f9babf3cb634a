//! Follows the parts of a task whose records have ids: scores each once, and reveals its label.
//!
//! A part may be spread over several rows, one for each station, with its label in any of them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_core::time::Schedule;
use fogline_engine::deployment::Deployment;
use fogline_engine::kinds::fusion::FusionSettings;
use fogline_engine::labels::Outcome;
use fogline_engine::scores::Guesses;
use fogline_engine::task::{Decider, Decision, DecisionStatus, Output};

use super::Judge;
use super::slots::RoomRow;
use crate::replay::evaluator::Evaluator;
use crate::replay::player::{Player, Referee};
use crate::replay::report::Report;
use crate::replay::{ReplayOptions, ScoredDecision};
use crate::sim::World;

struct TrackedPart {
    /// Its first, with that one's slot.
    row: u64,
    slot: Key,
    room: usize,
    id: Key,
    label: Option<Class>,
    decided: Option<(Decision, Guesses)>,
}

pub(crate) struct IdMatcher {
    options: ReplayOptions,
    schedule: Schedule,
    rooms: Vec<String>,
    scorer: Evaluator,
    reuse_slots: u64,
    most_followed: usize,
    /// By a serial that counts up.
    followed: BTreeMap<u64, TrackedPart>,
    /// The latest with each room and id.
    serials: BTreeMap<(usize, Key), u64>,
    /// The serial of each label's part, after the row that it stood in.
    unrevealed: VecDeque<(u64, u64)>,
    undecided: usize,
    /// Of each room's last row: its id and its slot.
    last_seen: Vec<Option<(u64, Key)>>,
    row: u64,
    slot: Key,
    unix_us: u64,
}

impl IdMatcher {
    /// A report may take one wait to get through a lossy link, and its part then waits another.
    fn is_overdue(&self, slot: Key) -> bool {
        self.unix_us > self.schedule.deadline_us(slot.next()) + self.schedule.wait_us
    }

    fn follow(&mut self, slot: Key, room: usize, id: u64, RoomRow { row, label, .. }: RoomRow) {
        let stands = self.last_seen[room].replace((id, slot)) == Some((id, Key(slot.0 - 1)));
        let is_same = |part: &TrackedPart| stands || slot.0 - part.slot.0 < self.reuse_slots;
        let known = self.serials.get(&(room, Key(id))).copied();
        let serial =
            known.filter(|it| self.followed.get(it).is_some_and(is_same)).unwrap_or_else(|| {
                self.undecided += 1;
                self.followed.last_key_value().map_or(0, |(last, _)| last + 1)
            });
        self.serials.insert((room, Key(id)), serial);
        let new = TrackedPart { row, slot, room, id: Key(id), label: None, decided: None };
        let part = self.followed.entry(serial).or_insert(new);
        if part.label.is_none() && label.is_some() {
            part.label = label;
            self.unrevealed.push_back((row, serial));
        }
    }

    fn handle_decision(&mut self, decision: Decision) {
        let room = self.scorer.room_of(&decision);
        let part = self.serials.get(&(room, decision.key)).and_then(|it| self.followed.get_mut(it));
        if let Some(part) = part.filter(|part| part.decided.is_none()) {
            part.decided = Some((decision, self.scorer.guesses(room)));
            self.undecided -= 1;
        }
    }

    /// Never before a part's own decision, and never once its id names another.
    fn reveal(&mut self, world: &mut World) {
        while let Some(&(row, serial)) = self.unrevealed.front()
            && self.row - row >= self.options.label_delay
        {
            match self.followed.get(&serial) {
                Some(part) if part.decided.is_none() && !self.is_overdue(part.slot) => return,
                Some(&TrackedPart { room, id, label: Some(class), .. }) => {
                    self.scorer.reveal(room, class);
                    if self.serials.get(&(room, id)) == Some(&serial) {
                        self.scorer.send_label(room, id, class, world);
                    }
                }
                _ => self.scorer.labels.add(Outcome::Expired),
            }
            self.unrevealed.pop_front();
        }
    }

    /// Scores the oldest parts beyond `most`. One that was never decided counts as wrong.
    fn retire(&mut self, most: usize) {
        while self.followed.len() > most
            && let Some((serial, TrackedPart { row, slot, room, id, label, decided })) =
                self.followed.pop_first()
        {
            if self.serials.get(&(room, id)) == Some(&serial) {
                self.serials.remove(&(room, id));
            }
            let (decision, guesses) = decided.unwrap_or_else(|| {
                self.undecided -= 1;
                let by = self.rooms.get(room).cloned().map(Decider::named);
                let (vote, status, missing) = (None, DecisionStatus::Degraded, Vec::new());
                let (slot, effort, passage) = (Some(slot), None, None);
                let none = Decision { key: id, slot, by, vote, status, missing, effort, passage };
                (none, self.scorer.guesses(room))
            });
            label
                .into_iter()
                .for_each(|it| self.scorer.score(row, room, decision.vote, it, guesses));
            self.scorer.verdicts.push_back(ScoredDecision { row, decision, label });
        }
    }
}

impl Judge for IdMatcher {
    fn new(
        deployment: &Arc<Deployment>,
        settings: &FusionSettings,
        options: ReplayOptions,
    ) -> Self {
        let (schedule, rooms) = (deployment.tasks[0].schedule, settings.rooms().len().max(1));
        let reuse_after_us = settings.ids.as_ref().map_or(0, |ids| ids.reuse_after_us);
        let open = 2 * (schedule.wait_us / schedule.period_us + 2) as usize;
        Self {
            options,
            schedule,
            rooms: settings.rooms().to_vec(),
            scorer: Evaluator::new(deployment, options),
            reuse_slots: reuse_after_us.div_ceil(schedule.period_us),
            most_followed: rooms * (settings.label_window as usize + open),
            followed: BTreeMap::new(),
            serials: BTreeMap::new(),
            unrevealed: VecDeque::new(),
            undecided: 0,
            last_seen: vec![None; rooms],
            row: 0,
            slot: Key(0),
            unix_us: 0,
        }
    }

    fn expect(&mut self, key: Key, turns: &[Option<RoomRow>]) {
        let mut turns: Vec<_> =
            (0..).zip(turns.iter().copied()).filter_map(|(room, it)| Some((room, it?))).collect();
        turns.sort_by_key(|(_, turn)| turn.row);
        for (room, turn) in turns {
            (self.row, self.slot) = (turn.row, key);
            turn.id.into_iter().for_each(|id| self.follow(key, room, id, turn));
        }
        self.retire(self.most_followed);
    }

    fn finish(&mut self) {
        self.retire(0);
    }

    fn scorer(&mut self) -> &mut Evaluator {
        &mut self.scorer
    }

    fn report(&self, player: &Player) -> Report {
        self.scorer.report(player)
    }
}

impl Referee for IdMatcher {
    fn observe(&mut self, world: &mut World) {
        self.unix_us = world.now.unix_us;
        loop {
            self.reveal(world);
            match world.gateway.poll_output() {
                Some(Output::Decision { decision, .. }) => self.handle_decision(decision),
                Some(Output::Receipt(receipt)) => self.scorer.labels += receipt.records,
                Some(_) => {}
                None => return,
            }
        }
    }

    fn is_waiting(&self) -> bool {
        self.undecided > 0 && !self.is_overdue(self.slot)
    }
}
