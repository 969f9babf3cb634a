//! The replay of a fusion task that has slots.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use fogline_core::internal::Class;
use fogline_core::{Key, Reading};

use super::muster::{Gathering, Muster};
use super::player::Player;
use super::rows::TableRow;
use super::umpire::{Turn, Umpire};
use super::{Playback, ReplayOptions, Verdict};
use crate::deployment::Deployment;
use crate::fusion::{FusionSettings, Method};
use crate::report::{Report, share};

/// A row of a task that is no fleet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record {
    pub key: Key,
    /// Every site's, one site after another.
    pub readings: Vec<Reading>,
    pub label: Option<Class>,
}

pub(crate) struct Replay {
    pub(super) player: Player,
    umpire: Umpire,
    /// Of a recording that has a row for each room and time.
    muster: Option<Muster>,
    slots: u64,
    /// The features of one room's record.
    width: usize,
    /// The same rows by method `raw`, unlabelled, only to weigh its traffic.
    raw: Option<Box<Self>>,
}

fn stopwatch_ns() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

impl Replay {
    pub fn new(deployment: &Arc<Deployment>, options: ReplayOptions) -> Self {
        let (plan, mut player) = (&deployment.tasks[0], Player::new(deployment, options));
        let none = FusionSettings::default();
        let settings = plan.fusion().unwrap_or(&none);
        player.world.set_stopwatch(settings.method.has_trouble_sites().then_some(stopwatch_ns));
        let muster = (plan.fleet().filter(|fleet| fleet.column.is_some()))
            .map(|fleet| Muster::new(fleet.rooms.len(), player.tape.lay_out(&settings.unrolled())));
        let differs_from_raw = settings.method != Method::Raw || plan.schedule.batch_us > 0;
        Self {
            player,
            umpire: Umpire::new(deployment, settings, options),
            muster,
            slots: 0,
            width: settings.width(),
            raw: differs_from_raw
                .then(|| Box::new(Self::new(&Arc::new(deployment.as_raw()), options))),
        }
    }

    pub fn play(&mut self, Record { key, readings, label }: Record) {
        self.play_wide(key, readings, &[label]);
    }

    /// Plays a row that has every room's readings, and a label for each.
    pub fn play_wide(&mut self, key: Key, readings: Vec<Reading>, labels: &[Option<Class>]) {
        let turns = labels.iter().map(|&label| Some(Turn { row: self.player.rows, label }));
        self.play_slot(Gathering { key, readings, turns: turns.collect(), rows: 1 });
    }

    fn play_slot(&mut self, slot: Gathering) {
        if let Some(raw) = &mut self.raw {
            let mut unlabelled = slot.clone();
            unlabelled.turns.iter_mut().flatten().for_each(|turn| turn.label = None);
            raw.play_slot(unlabelled);
            raw.umpire.scorer.verdicts.clear();
        }
        let Gathering { key, readings, turns, rows } = slot;
        self.player.cue(key, &mut self.umpire);
        self.umpire.expect(key, turns);
        self.player.play(key, readings, &mut self.umpire);
        self.player.rows += rows - 1;
        self.slots += 1;
    }

    #[cfg(test)]
    pub fn set_loss(&mut self, loss: f64) {
        self.player.options.loss = loss;
    }
}

impl Playback for Replay {
    fn play_row(&mut self, row: TableRow) {
        match &mut self.muster {
            Some(muster) => muster.add(row).into_iter().for_each(|slot| self.play_slot(slot)),
            None => self.play_wide(row.key, row.readings, &row.labels),
        }
    }

    fn finish(&mut self) {
        if let Some(last) = self.muster.as_mut().and_then(Muster::finish) {
            self.play_slot(last);
        }
        self.player.finish(&mut self.umpire);
        self.umpire.finish();
    }

    fn player(&mut self) -> &mut Player {
        &mut self.player
    }

    fn poll_verdict(&mut self) -> Option<Verdict> {
        self.umpire.scorer.verdicts.pop_front()
    }

    fn report(&self) -> Report {
        let report = self.umpire.scorer.report(&self.player);
        let raw_bytes = self.raw.as_deref().unwrap_or(self).player.world.network.traffic().bytes;
        let slots_a_row = share(self.slots, report.records).unwrap_or(1.0);
        Report {
            period_us: (report.period_us as f64 * slots_a_row) as u64,
            raw_bytes: Some(raw_bytes),
            share_of_raw: share(report.bytes, raw_bytes),
            costs: self.umpire.costs.costs(self.width),
            trouble_sites: self.umpire.trouble.clone(),
            ..report
        }
    }
}
