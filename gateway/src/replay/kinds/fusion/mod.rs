//! The replay of a fusion task.

mod ids;
mod raw_traffic;
mod report;
mod slots;

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use fogline_core::learn::Class;
use fogline_core::{Key, Reading};
use fogline_engine::deployment::Deployment;
use fogline_engine::kinds::fusion::{FusionMethod, FusionSettings};
use fogline_engine::scores::share;

pub(crate) use self::ids::IdMatcher;
use self::raw_traffic::RawTraffic;
pub(crate) use self::report::TroubleHistory;
pub(crate) use self::slots::RoomRow;
use self::slots::SlotMatcher;
use crate::replay::evaluator::Evaluator;
use crate::replay::player::{Player, Referee};
use crate::replay::report::Report;
use crate::replay::rows::{RowGrouper, SlotRows, TableRow};
use crate::replay::{Playback, ReplayOptions, ScoredDecision};

/// A row of a task that is no fleet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub key: Key,
    /// Every site's, one site after another.
    pub readings: Vec<Reading>,
    pub label: Option<Class>,
}

/// Keeps the score, in the way that suits the task's kind of key.
pub(super) trait Judge: Referee {
    fn new(deployment: &Arc<Deployment>, settings: &FusionSettings, options: ReplayOptions)
    -> Self;

    /// Takes each room's part in the slot that is about to be played.
    fn expect(&mut self, key: Key, turns: &[Option<RoomRow>]);

    /// Scores whatever is left.
    fn finish(&mut self);

    fn scorer(&mut self) -> &mut Evaluator;

    fn report(&self, player: &Player) -> Report;
}

pub(crate) struct FusionReplay<J = SlotMatcher> {
    pub player: Player,
    judge: J,
    /// Of a recording that has a row for each room and time.
    muster: Option<RowGrouper>,
    slots: u64,
    last_key: Key,
    /// `None` if its own traffic is that of `raw`.
    raw: Option<RawTraffic>,
    /// Where the method reports its time: the scored slots so far.
    clocked_slots: Option<u64>,
    turns: Vec<Option<RoomRow>>,
}

/// Reading the clock costs as much as a classifier, so only one slot in this many is timed.
/// It is a prime, to keep out of step with what learners do every so often.
const TIME_EVERY: u64 = 17;

fn stopwatch_ns() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

impl FusionReplay {
    /// Of a task that has slots.
    pub fn new(deployment: &Arc<Deployment>, options: ReplayOptions) -> Self {
        Self::judged(deployment, options)
    }

    pub fn play(&mut self, Record { key, readings, label }: Record) {
        self.play_wide(key, readings, &[label]);
    }

    /// Plays a row that has every room's readings, and a label for each.
    pub fn play_wide(&mut self, key: Key, readings: Vec<Reading>, labels: &[Option<Class>]) {
        self.play_row(TableRow {
            key,
            readings,
            labels: labels.to_vec(),
            item: Default::default(),
        });
    }

    #[cfg(test)]
    pub fn set_loss(&mut self, loss: f64) {
        self.player.options.loss = loss;
    }
}

#[expect(private_bounds, reason = "only this module chooses the judge")]
impl<J: Judge> FusionReplay<J> {
    pub fn judged(deployment: &Arc<Deployment>, options: ReplayOptions) -> Self {
        let (plan, mut player) = (&deployment.tasks[0], Player::new(deployment, options));
        let none = FusionSettings::default();
        let settings = plan.fusion().unwrap_or(&none);
        let muster = (plan.fleet().filter(|fleet| fleet.column.is_some())).map(|fleet| {
            RowGrouper::new(fleet.rooms.len(), player.tape.lay_out(&settings.unrolled()))
        });
        let is_raw = settings.method == FusionMethod::Raw || plan.has_ids();
        Self {
            raw: (!is_raw || plan.schedule.batch_us > 0).then(|| RawTraffic::new(&player)),
            player,
            judge: J::new(deployment, settings, options),
            muster,
            slots: 0,
            last_key: Key(0),
            clocked_slots: settings.method.has_trouble_sites().then_some(0),
            turns: Vec::new(),
        }
    }

    fn play_slot(&mut self, SlotRows { key, readings, turns, rows }: SlotRows) {
        let after = std::mem::replace(&mut self.last_key, key).next();
        if after < key && self.player.tape.ids.iter().any(Option::is_some) {
            // A gap has no parts, so the stations see the last ones leave.
            self.player.tape.ids.clear();
            self.play_both(after, Vec::new(), 0);
        }
        self.player.cue(key, &mut self.judge);
        if let Some(slots) = &mut self.clocked_slots
            && self.player.rows + rows > self.player.options.skip
        {
            self.player
                .world
                .set_stopwatch(slots.is_multiple_of(TIME_EVERY).then_some(stopwatch_ns));
            *slots += 1;
        }
        self.player.tape.ids.clear();
        self.player.tape.ids.extend(turns.iter().map(|turn| turn.and_then(|turn| turn.id)));
        self.judge.expect(key, &turns);
        self.play_both(key, readings, rows);
        (self.slots, self.turns) = (self.slots + 1, turns);
    }

    /// Plays a slot that is made of this many rows, here and in the twin.
    fn play_both(&mut self, key: Key, readings: Vec<Reading>, rows: u64) {
        self.player.play(key, readings, &mut self.judge);
        self.player.rows = self.player.rows + rows - 1;
        self.raw.iter_mut().for_each(|raw| raw.follow(key, &self.player));
    }
}

impl<J: Judge> Playback for FusionReplay<J> {
    fn play_row(&mut self, row: TableRow) {
        if let Some(muster) = &mut self.muster {
            return muster.add(row).into_iter().for_each(|slot| self.play_slot(slot));
        }
        let TableRow { key, readings, labels, item, .. } = row;
        let turn = |(room, label)| {
            Some(RoomRow {
                row: self.player.rows,
                label,
                id: item.ids.get(room).copied().flatten(),
            })
        };
        let mut turns = std::mem::take(&mut self.turns);
        turns.clear();
        turns.extend(labels.into_iter().enumerate().map(turn));
        self.play_slot(SlotRows { key, readings, turns, rows: 1 });
    }

    fn finish(&mut self) {
        if let Some(last) = self.muster.as_mut().and_then(RowGrouper::finish) {
            self.play_slot(last);
        }
        self.player.finish(&mut self.judge);
        self.judge.finish();
    }

    fn player(&mut self) -> &mut Player {
        &mut self.player
    }

    fn poll_verdict(&mut self) -> Option<ScoredDecision> {
        self.judge.scorer().verdicts.pop_front()
    }

    fn report(&self) -> Report {
        let report = self.judge.report(&self.player);
        let raw_bytes = self.raw.as_ref().map_or(report.bytes, RawTraffic::bytes);
        let slots_a_row = share(self.slots, report.records).unwrap_or(1.0);
        Report {
            period_us: (report.period_us as f64 * slots_a_row) as u64,
            raw_bytes: Some(raw_bytes),
            share_of_raw: share(report.bytes, raw_bytes),
            ..report
        }
    }
}
