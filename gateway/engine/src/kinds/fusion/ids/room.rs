//! A room whose records have ids. A part is decided once: when every site that is there has
//! reported it, or else `wait` after its first report came. A later report still adds to what is
//! learned from it.

use std::collections::BTreeSet;
use std::ops::Range;

use fogline_core::kinds::fusion::Up;
use fogline_core::learn::{Class, Vote};
use fogline_core::time::{SECOND_US, Schedule};
use fogline_core::wire::decode;
use fogline_core::{Key, Reading};
use fogline_learn::Ensemble;

use super::parts::{Part, Parts};
use crate::clock::Now;
use crate::devices::Rejection;
use crate::kinds::fusion::room::{RoomEngine, RoomLayout};
use crate::kinds::fusion::settings::{FusionSettings, IdSettings};
use crate::kinds::fusion::slots::is_warm;
use crate::labels::{Action, Claim, Mark, Outcome, Outcomes};
use crate::scores::Baselines;
use crate::task::{Context, Decision, DecisionStatus};

/// Beyond this many parts or `label_window`, the oldest is decided without waiting any longer.
const MAX_OPEN_PARTS: usize = 10_000;
/// A device that has only lost its connection is back within this, with its spool.
const RECONNECT_US: u64 = 15 * SECOND_US;

pub(crate) struct IdRoom {
    pub(super) schedule: Schedule,
    pub(super) layout: RoomLayout,
    /// Each site's place in a record.
    pub(super) columns: Vec<Range<usize>>,
    pub(super) features: Vec<String>,
    label_window: usize,
    reuse_slots: u64,
    pub(super) ensemble: Ensemble,
    pub(super) labels_by_class: Box<[u64]>,
    pub(super) labels_learned: u64,
    pub(super) baselines: Baselines,
    pub(super) parts: Parts,
    /// The sites whose devices are away.
    pub(super) absent: Vec<usize>,
    /// Until this Unix time they are still waited for. `None` once it has passed.
    pub(super) reconnect_by_us: Option<u64>,
    /// Whether no device has joined since a restart. Deadlines stand still meanwhile.
    pub(super) is_paused: bool,
    /// The serials of the undecided parts, and of those among them that may be complete.
    open: BTreeSet<usize>,
    changed: BTreeSet<usize>,
    /// No earlier part is left for the task's `unlabelled` class.
    assumed_to: usize,
}

impl IdRoom {
    pub fn new(
        (settings, ids): (&FusionSettings, &IdSettings),
        schedule: Schedule,
        layout: &RoomLayout,
        seed: u64,
    ) -> Self {
        let classes = settings.classes.len();
        Self {
            schedule,
            layout: layout.clone(),
            columns: settings.columns(),
            features: settings.features().collect(),
            label_window: settings.label_window as usize,
            reuse_slots: ids.reuse_after_us.div_ceil(schedule.period_us),
            ensemble: Ensemble::new(settings.width(), classes, settings.memory_bytes, seed),
            labels_by_class: vec![0; classes].into(),
            labels_learned: 0,
            baselines: Baselines::default(),
            parts: Parts::default(),
            absent: Vec::new(),
            reconnect_by_us: None,
            is_paused: true,
            open: BTreeSet::new(),
            changed: BTreeSet::new(),
            assumed_to: 0,
        }
    }

    /// Finds the undecided parts among some that were restored or inherited.
    pub(super) fn reopen(&mut self) {
        let open = self.parts.iter().filter(|(_, part)| part.deadline_us.is_some());
        self.open = open.map(|(serial, _)| serial).collect();
        self.changed = self.open.clone();
    }

    /// The part that a report from this slot is about, unless it is a new one.
    fn part_of(&self, id: Key, slot: Key) -> Result<Option<usize>, Rejection> {
        let serial = self.parts.find(id);
        let Some(part) = serial.and_then(|serial| self.parts.get(serial)) else { return Ok(None) };
        if part.slot.0.saturating_sub(slot.0) >= self.reuse_slots {
            return Err(Rejection::Late);
        }
        // One that is still on its way is the same, however long an outage has held it up.
        let is_recent = slot.0.saturating_sub(part.slot.0) < self.reuse_slots;
        Ok(serial.filter(|_| is_recent || part.deadline_us.is_some()))
    }

    fn open_part(&mut self, id: Key, slot: Key, unix_us: u64) -> usize {
        let serial = self.parts.push(Part {
            id,
            slot,
            deadline_us: Some(unix_us + self.schedule.wait_us),
            readings: vec![Reading::MISSING; self.features.len()],
            is_reported: vec![false; self.columns.len()],
            ..Part::default()
        });
        self.open.insert(serial);
        serial
    }

    fn first_deadline(&self) -> Option<(usize, u64)> {
        let serial = *self.open.first()?;
        Some((serial, self.parts.get(serial)?.deadline_us?))
    }

    fn is_complete(&self, part: &Part) -> bool {
        // If all are away, the broker is probably down, and their spools will arrive later.
        let gives_up = self.reconnect_by_us.is_none() && self.absent.len() < self.columns.len();
        let is_lost = |site| gives_up && self.absent.binary_search(&site).is_ok();
        part.is_reported.iter().enumerate().all(|(site, is_reported)| *is_reported || is_lost(site))
    }

    fn update_absent(&mut self, context: &mut Context<'_>) {
        let is_absent = |site: &usize| !context.expects(self.layout.addresses[*site].member);
        let absent: Vec<usize> = (0..self.columns.len()).filter(is_absent).collect();
        if absent != self.absent {
            (self.absent, self.reconnect_by_us) =
                (absent, Some(context.now.unix_us + RECONNECT_US));
            context.note_change();
        } else if self.reconnect_by_us.take_if(|at_us| *at_us <= context.now.unix_us).is_some() {
            self.changed = self.open.clone();
            context.note_change();
        }
    }

    fn decide(&mut self, serial: usize, context: &mut Context<'_>) {
        let is_open = self.open.remove(&serial);
        let Some(part) = self.parts.get_mut(serial).filter(|_| is_open) else { return };
        let inference = self.ensemble.predict(&part.readings);
        let vote = inference.and_then(|it| Vote::from_scores(&it.probabilities));
        (part.deadline_us, part.opinions) =
            (None, inference.map(|it| it.opinions.clone()).unwrap_or_default());
        part.prediction = Some(self.baselines.guess().with_vote(vote));
        let absent: Vec<_> = (0..self.columns.len()).filter(|it| !part.is_reported[*it]).collect();
        let status = DecisionStatus::of(is_warm(&self.labels_by_class), absent.is_empty());
        context.decide(Decision {
            slot: Some(part.slot),
            missing: self.layout.names_of(&absent),
            ..Decision::new(self.layout.place, part.id, vote, status)
        });
        self.train(serial, |mark| ((), mark.take_untrained(1)));
        self.note_label(serial, None, context);
        self.parts.trim(self.label_window);
    }

    /// Changes a part's mark, and learns the class that comes of that, if any.
    fn train<T>(
        &mut self,
        serial: usize,
        change: impl FnOnce(&mut Mark) -> (T, Option<Class>),
    ) -> Option<T> {
        let part = self.parts.get_mut(serial)?;
        let (result, new_class) = change(&mut part.mark);
        if let Some(class) = new_class {
            self.ensemble.learn(&part.readings, &std::mem::take(&mut part.opinions), class);
            self.labels_by_class[class.index()] += 1;
            self.labels_learned += 1;
        }
        Some(result)
    }

    fn label(&mut self, serial: usize, claim: Claim, context: &mut Context<'_>) -> Option<Outcome> {
        if self.open.contains(&serial) {
            return self.train(serial, |mark| (mark.reserve(claim), None));
        }
        let before = self.parts.get(serial)?.mark.class();
        let outcome = self.train(serial, |mark| mark.settle(claim, Mark::MOST_TRAININGS));
        self.note_label(serial, before, context);
        outcome
    }

    /// Applies an assumption to the parts that were first reported before a slot.
    fn assume(&mut self, before: Key, claim: Claim, context: &mut Context<'_>) -> Outcomes {
        let mut outcomes = Outcomes::default();
        self.assumed_to = self.assumed_to.max(self.parts.first_serial());
        while self.parts.get(self.assumed_to).is_some_and(|part| part.slot < before) {
            self.label(self.assumed_to, claim, context).into_iter().for_each(|it| outcomes.add(it));
            self.assumed_to += 1;
        }
        outcomes
    }

    /// Goes on under a clock that may show anything. No part may then lie in the future.
    fn set_clock(&mut self, unix_us: u64, deadline_of: impl Fn(u64) -> u64) {
        let now = self.schedule.slot_at(unix_us);
        self.reconnect_by_us = Some(unix_us + RECONNECT_US);
        for part in self.parts.iter_mut() {
            (part.slot, part.deadline_us) =
                (part.slot.min(now), part.deadline_us.map(&deadline_of));
        }
    }
}

impl RoomEngine for IdRoom {
    fn handle_restart(&mut self) {
        self.is_paused = true;
    }

    fn handle_joined(&mut self, _: usize, context: &mut Context<'_>) {
        let (unix_us, wait_us) = (context.now.unix_us, self.schedule.wait_us);
        if std::mem::take(&mut self.is_paused) {
            self.set_clock(unix_us, |_| unix_us + wait_us);
        }
    }

    fn handle_message(
        &mut self,
        member: usize,
        slot: Key,
        message: &[u8],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let Up::Sighting { seat, id, readings } = decode(message)? else {
            return Err(Rejection::Malformed);
        };
        let site = self.layout.site_at(member, seat).ok_or(Rejection::Malformed)?;
        let (columns, readings) = (self.columns[site].clone(), readings.readings());
        if readings.len() != columns.len() {
            return Err(Rejection::Malformed);
        }
        // The id names the record, so a device's wrong clock is no reason to lose it.
        let unix_us = context.now.unix_us;
        let slot = slot.min(self.schedule.slot_at(unix_us));
        let serial = match self.part_of(Key(id), slot)? {
            Some(serial) => serial,
            None => self.open_part(Key(id), slot, unix_us),
        };
        let part = self.parts.get_mut(serial).filter(|part| !part.is_reported[site]);
        let part = part.ok_or(Rejection::Duplicate)?;
        part.is_reported[site] = true;
        part.readings.splice(columns, readings);
        self.changed.insert(serial);
        if self.parts.len() > self.label_window.max(MAX_OPEN_PARTS) {
            self.decide(self.parts.first_serial(), context);
            self.parts.trim(self.label_window);
        }
        Ok(())
    }

    /// An assumption is about slots, and any other claim about one id.
    fn handle_label(
        &mut self,

        keys: Range<Key>,
        claim: Claim,
        context: &mut Context<'_>,
    ) -> Outcomes {
        if claim.action == Action::Assume {
            return self.assume(keys.end, claim, context);
        }
        let outcome =
            self.parts.find(keys.start).and_then(|serial| self.label(serial, claim, context));
        outcome.unwrap_or(Outcome::Unknown).into()
    }

    fn handle_clock_jump(&mut self, before_us: u64, context: &mut Context<'_>) {
        let (unix_us, wait_us) = (context.now.unix_us, self.schedule.wait_us);
        self.set_clock(unix_us, |due_us| unix_us + due_us.saturating_sub(before_us).min(wait_us));
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        let unix_us = context.now.unix_us;
        if self.is_paused {
            return;
        }
        self.update_absent(context);
        for serial in std::mem::take(&mut self.changed) {
            if self.parts.get(serial).is_some_and(|part| self.is_complete(part)) {
                self.decide(serial, context);
            }
        }
        while let Some((serial, _)) = self.first_deadline().filter(|(_, due)| *due <= unix_us) {
            self.decide(serial, context);
        }
    }

    fn poll_timeout(&self, _: Now) -> Option<u64> {
        let due_us = self.first_deadline().map(|(_, due_us)| due_us);
        due_us.into_iter().chain(self.reconnect_by_us).min().filter(|_| !self.is_paused)
    }

    fn labels_learned(&self) -> u64 {
        self.labels_learned
    }
}
