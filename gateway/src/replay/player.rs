//! Plays rows through a world, slot by slot and across their gaps, whatever the kind of task.

use std::sync::Arc;

use fogline_core::time::Schedule;
use fogline_core::{Key, Reading};
use fogline_engine::deployment::Deployment;

use super::ReplayOptions;
use crate::sim::{RowSensors, World};

/// The latency of a local network, where the period leaves time for it.
const LATENCY_US: u64 = 1_000;
/// Enough one-way trips to open a session and deliver what is owed in it.
const HANDSHAKE_TRIPS: u64 = 10;

/// Follows the decisions of one kind of task.
pub(super) trait Referee {
    /// Takes what the world has put out, and may reveal labels to it.
    fn observe(&mut self, world: &mut World);

    /// Whether a row that was played has not been decided.
    fn is_waiting(&self) -> bool;
}

pub(crate) struct Player {
    pub deployment: Arc<Deployment>,
    pub options: ReplayOptions,
    pub(super) world: World,
    pub(super) tape: RowSensors,
    /// How many have been played.
    pub rows: u64,
    schedule: Schedule,
}

impl Player {
    /// For the deployment's only task.
    pub fn new(deployment: &Arc<Deployment>, options: ReplayOptions) -> Self {
        let plan = &deployment.tasks[0];
        let Schedule { period_us, wait_us, .. } = plan.schedule;
        let latency_us = LATENCY_US.min((period_us / 2).min(wait_us) / (2 * HANDSHAKE_TRIPS));
        let world = World::new(deployment, latency_us, options.seed);
        Self {
            deployment: Arc::clone(deployment),
            options,
            world,
            tape: RowSensors::new(plan),
            rows: 0,
            schedule: plan.schedule,
        }
    }

    /// Goes to the start of the next row's slot, which must be later than the last one's.
    pub(super) fn cue(&mut self, key: Key, referee: &mut impl Referee) {
        if self.rows == 0 {
            self.world.network.metered = self.options.skip == 0;
            self.world.set_clock(self.eve_us(key));
            self.world.connect();
        } else if self.world.now.unix_us < self.eve_us(key) {
            // Nothing happened in a gap, so the date leaps it, and the handshake that follows is free.
            self.settle_before(key, referee);
            self.world.set_clock(self.eve_us(key));
        } else {
            return;
        }
        self.run_until(self.schedule.start_us(key), referee);
    }

    /// Plays the row that was cued, to the eve of the next slot.
    pub(super) fn play(&mut self, key: Key, readings: Vec<Reading>, referee: &mut impl Referee) {
        (self.world.network.metered, self.world.network.loss) =
            (self.rows >= self.options.skip, self.options.loss);
        self.tape.readings = readings;
        self.rows += 1;
        self.run_until(self.eve_us(key.next()), referee);
    }

    /// Decides the rows that are still waiting.
    pub(super) fn finish(&mut self, referee: &mut impl Referee) {
        self.settle_before(Key(u64::MAX), referee);
    }

    /// Runs on, unmetered and with the last readings, for as long as any row awaits its decision.
    fn settle_before(&mut self, key: Key, referee: &mut impl Referee) {
        (self.world.network.metered, self.world.network.loss) = (false, 0.0);
        while referee.is_waiting() && self.world.now.unix_us < self.eve_us(key) {
            self.run_until(self.world.now.unix_us + self.schedule.period_us, referee);
        }
    }

    /// The last moment from which a handshake ends before the slot starts.
    fn eve_us(&self, key: Key) -> u64 {
        self.schedule.start_us(key) - HANDSHAKE_TRIPS * self.world.network.latency_us
    }

    fn run_until(&mut self, unix_us: u64, referee: &mut impl Referee) {
        while self.world.step(unix_us, &mut self.tape) {
            referee.observe(&mut self.world);
        }
    }

    /// Stops every machine, and starts new ones from their snapshots.
    #[cfg(test)]
    pub fn restart(&mut self) -> Result<(), fogline_core::RestoreError> {
        let mut world =
            World::new(&self.deployment, self.world.network.latency_us, !self.options.seed);
        world.gateway.recover(
            world.now,
            0,
            fogline_engine::runner::RecoveredTask::open(&self.world.gateway.snapshot(0))?,
            None,
        );
        for (mut host, old) in std::mem::take(&mut world.hosts).into_iter().zip(&self.world.hosts) {
            host.device = host
                .device
                .restore(&fogline_host::device::snapshot(&old.device), &mut self.tape)?;
            world.hosts.push(host);
        }
        world.set_clock(self.world.now.unix_us);
        world.connect();
        self.world = world;
        Ok(())
    }
}
