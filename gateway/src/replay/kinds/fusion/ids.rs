//! Matches decisions to the parts of a task whose records have ids.
//!
//! A part may be spread over several rows, one for each site, with its label in any of them.

use std::collections::{BTreeMap, VecDeque};

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_core::time::Schedule;
use fogline_engine::labels::Outcome;
use fogline_engine::scores::Prediction;
use fogline_engine::task::{Decision, DecisionStatus, TaskPlan};

use crate::replay::evaluator::{Evaluator, HeldLabel, Recipients};
use crate::replay::player::{Matcher, Player};
use crate::replay::rows::SubjectRow;
use crate::replay::slots::RowMatcher;

struct TrackedPart {
    /// Its first row, and that row's slot.
    row: u64,
    slot: Key,
    room: usize,
    id: Key,
    label: Option<Class>,
    /// With the baselines' guesses of that moment.
    decided: Option<(Decision, Prediction)>,
}

pub(super) struct IdMatcher {
    schedule: Schedule,
    reuse_slots: u64,
    most_tracked: usize,
    /// By a serial that counts up.
    tracked: BTreeMap<u64, TrackedPart>,
    /// The serial of the latest part with each room and id.
    serials: BTreeMap<(usize, Key), u64>,
    /// For each label that the evaluator holds, the serial of its part.
    labelled: VecDeque<u64>,
    undecided: usize,
    /// Of each room's last row: its id and its slot.
    last_seen: Vec<Option<(u64, Key)>>,
    row: u64,
    slot: Key,
    unix_us: u64,
}

impl IdMatcher {
    pub fn new(plan: &TaskPlan, label_window: u32, reuse_after_us: u64) -> Self {
        let (schedule, rooms) = (plan.schedule, plan.shape.subjects.len());
        let open = 2 * (schedule.wait_us / schedule.period_us + 2) as usize;
        Self {
            schedule,
            reuse_slots: reuse_after_us.div_ceil(schedule.period_us),
            most_tracked: rooms * (label_window as usize + open),
            tracked: BTreeMap::new(),
            serials: BTreeMap::new(),
            labelled: VecDeque::new(),
            undecided: 0,
            last_seen: vec![None; rooms],
            row: 0,
            slot: Key(0),
            unix_us: 0,
        }
    }

    /// Allows two waits: one for a report to cross a lossy link, and one for the part's other sites.
    fn is_overdue(&self, slot: Key) -> bool {
        self.unix_us > self.schedule.deadline_us(slot.next()) + self.schedule.wait_us
    }

    fn track(
        &mut self,
        room: usize,
        id: u64,
        SubjectRow { row, label, .. }: SubjectRow,
        evaluator: &mut Evaluator,
    ) {
        let slot = self.slot;
        let is_still_present =
            self.last_seen[room].replace((id, slot)) == Some((id, Key(slot.0 - 1)));
        let is_same =
            |part: &TrackedPart| is_still_present || slot.0 - part.slot.0 < self.reuse_slots;
        let known = self.serials.get(&(room, Key(id))).copied();
        let serial =
            known.filter(|it| self.tracked.get(it).is_some_and(is_same)).unwrap_or_else(|| {
                self.undecided += 1;
                self.tracked.last_key_value().map_or(0, |(last, _)| last + 1)
            });
        self.serials.insert((room, Key(id)), serial);
        let new = TrackedPart { row, slot, room, id: Key(id), label: None, decided: None };
        let part = self.tracked.entry(serial).or_insert(new);
        if let Some(class) = label.filter(|_| part.label.is_none()) {
            part.label = label;
            evaluator.hold(evaluator.label_of(room, row, Key(id), class));
            self.labelled.push_back(serial);
        }
    }

    /// Scores the oldest parts beyond `most`. One that was never decided counts as wrong.
    fn retire(&mut self, most: usize, evaluator: &mut Evaluator) {
        while self.tracked.len() > most
            && let Some((serial, TrackedPart { row, slot, room, id, label, decided })) =
                self.tracked.pop_first()
        {
            if self.serials.get(&(room, id)) == Some(&serial) {
                self.serials.remove(&(room, id));
            }
            let (decision, guesses) = decided.unwrap_or_else(|| {
                self.undecided -= 1;
                let none = Decision::new(room, id, None, DecisionStatus::Degraded);
                (Decision { slot: Some(slot), ..none }, evaluator.guesses(room))
            });
            evaluator.score(row, decision, label, guesses);
        }
    }
}

impl Matcher for IdMatcher {
    fn handle_decision(&mut self, decision: Decision, player: &mut Player) {
        let serial = self.serials.get(&(decision.subject, decision.key));
        if let Some(part) =
            serial.and_then(|it| self.tracked.get_mut(it)).filter(|it| it.decided.is_none())
        {
            part.decided = Some((decision, player.evaluator.guesses(part.room)));
            self.undecided -= 1;
        }
    }

    /// Reveals a label only after its part's decision, and does not send it if the id has been reused.
    fn advance(&mut self, Player { evaluator, world, .. }: &mut Player) {
        self.unix_us = world.now.unix_us;
        while let Some(serial) = self.labelled.front() {
            let part = self.tracked.get(serial);
            let is_ready =
                || part.is_none_or(|part| part.decided.is_some() || self.is_overdue(part.slot));
            let Some(label) = evaluator.poll_due(self.row, is_ready) else { return };
            match part {
                Some(part) if self.serials.get(&(part.room, part.id)) == Some(serial) => {
                    evaluator.reveal(label, world)
                }
                Some(_) => {
                    evaluator.reveal(HeldLabel { recipients: Recipients::Nobody, ..label }, world)
                }
                None => evaluator.outcomes.add(Outcome::Expired),
            }
            self.labelled.pop_front();
        }
    }

    fn is_waiting(&self) -> bool {
        self.undecided > 0 && !self.is_overdue(self.slot)
    }
}

impl RowMatcher for IdMatcher {
    fn expect(&mut self, key: Key, rows: &[Option<SubjectRow>], player: &mut Player) {
        let mut rows =
            Vec::from_iter((0..).zip(rows).filter_map(|(room, row)| Some((room, (*row)?))));
        rows.sort_by_key(|(_, it)| it.row);
        for (room, row) in rows {
            (self.row, self.slot) = (row.row, key);
            row.id.into_iter().for_each(|id| self.track(room, id, row, &mut player.evaluator));
        }
        self.retire(self.most_tracked, &mut player.evaluator);
    }

    fn score_rest(&mut self, player: &mut Player) {
        self.retire(0, &mut player.evaluator);
    }
}
