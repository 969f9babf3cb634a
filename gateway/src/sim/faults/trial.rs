//! One run of a scenario, in ticks of a quarter of a slot.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use fogline_core::Key;
use fogline_core::time::Schedule;
use fogline_engine::batch::Batch;
use fogline_engine::deployment::Deployment;
use fogline_engine::devices::{MISSED_HEARTBEATS, Rejection};
use fogline_engine::kinds::fusion::FusionMethod;
use fogline_engine::task::{Notice, Output};
use fogline_engine::testing::FIRST_KEY;

use super::auditor::Auditor;
use super::disk::{Disk, WriteResult};
use super::injector::Injector;
use super::scenario::{Fault, Scenario, TrueSensors, WATCHED_ROOM};
use super::sites::SiteAuditor;
use crate::sim::world::World;

pub(super) const TICKS_PER_SLOT: u64 = 4;
const FAULTY_SLOTS: u64 = 150;
const HEALTHY_SLOTS: u64 = 24;
/// The longest back-off, of hellos and of writes, and some slots to learn in after it.
const RECOVERY_US: u64 = 70_000_000;
const RECOVERY_SLOTS: u64 = 70;
const LABEL_DELAY_SLOTS: u64 = 5;

pub(super) struct FaultTrial {
    pub scenario: Scenario,
    pub deployment: Arc<Deployment>,
    pub world: World,
    pub rng: Rng,
    pub sensors: TrueSensors,
    pub disk: Disk,
    pub auditor: Auditor,
    /// Of a room that stays in the fleet throughout, and is never labelled.
    pub neighbour: Auditor,
    sites: SiteAuditor,
    pub injector: Injector,
    /// The batch that is being written, and the engine's state when it was sealed.
    writing: Option<(Batch, Option<Vec<u8>>)>,
    /// The engine's state as the disk should give it back, where that is being checked.
    pub durable_state: Option<Vec<u8>>,
    /// Labels that have had no receipt.
    unanswered: BTreeSet<Key>,
    /// Whether a device has joined this gateway, so that it must be deciding.
    pub is_deciding: bool,
    /// By every gateway so far, for reasons other than having it already.
    rejected: u64,
}

impl FaultTrial {
    pub fn new(scenario: Scenario, seed: u64) -> Self {
        let deployment = scenario.deployment(0);
        let mut world = World::new(&deployment, 1_000, seed);
        let schedule = deployment.tasks[0].schedule;
        world.set_clock(
            schedule.start_us(Key(FIRST_KEY)) - schedule.period_us / (2 * TICKS_PER_SLOT),
        );
        world.gateway.keep_journal(world.now);
        world.connect();
        Self {
            injector: Injector::new(world.hosts.len()),
            scenario,
            deployment,
            world,
            rng: Rng::with_seed(!seed),
            sensors: TrueSensors::default(),
            disk: Disk::new(),
            auditor: Auditor::default(),
            neighbour: Auditor::default(),
            sites: SiteAuditor::default(),
            writing: None,
            durable_state: None,
            unanswered: BTreeSet::new(),
            is_deciding: false,
            rejected: 0,
        }
    }

    pub fn schedule(&self) -> Schedule {
        self.deployment.tasks[0].schedule
    }

    pub fn run(mut self) {
        self.start_faults();
        for _ in 0..FAULTY_SLOTS * TICKS_PER_SLOT {
            self.inject_faults();
            self.tick();
        }
        self.lift_faults();
        let slots = RECOVERY_US / self.schedule().period_us + RECOVERY_SLOTS + HEALTHY_SLOTS;
        let slots =
            slots + if self.scenario.peers.is_some() { SiteAuditor::RELEARNING_SLOTS } else { 0 };
        (0..slots * TICKS_PER_SLOT).for_each(|_| self.tick());
        self.check_recovery();
    }

    fn tick(&mut self) {
        let schedule = self.schedule();
        self.end_due_faults();
        self.sensors.set_time(&schedule, self.world.now.unix_us);
        self.send_labels();
        let until_us = self.world.now.unix_us + schedule.period_us / TICKS_PER_SLOT;
        self.serve_gateway();
        while self.world.step(until_us, &mut self.sensors) {
            self.serve_gateway();
        }
        let is_undisturbed = self.world.hosts[0].is_running && !self.scenario.misleads_devices();
        self.sites.handle_tick(self.world.site_decisions.drain(..), is_undisturbed);
        if self.world.gateway_is_running {
            self.auditor.check_training(self.world.gateway.labels_learned(0));
            self.check_liveness();
        }
    }

    /// Labels every slot, decided or not, until there is a receipt, and repeats old labels too.
    fn send_labels(&mut self) {
        let key = Key(self
            .schedule()
            .slot_at(self.world.now.unix_us)
            .0
            .saturating_sub(LABEL_DELAY_SLOTS));
        if !self.auditor.labelled.contains(&key) {
            self.unanswered.insert(key);
        }
        let repeat = self
            .auditor
            .labelled
            .iter()
            .nth(self.rng.usize(..4 * self.auditor.labelled.len() + 1))
            .copied();
        let due: Vec<Key> = self
            .unanswered
            .iter()
            .copied()
            .filter(|_| self.rng.u8(..3) == 0)
            .chain(repeat)
            .collect();
        due.into_iter().for_each(|key| self.send_label(key));
    }

    fn send_label(&mut self, key: Key) {
        if self.world.gateway_is_running && self.injector.broker_is_up() {
            self.auditor.labelled.insert(key);
            let class = self.deployment.tasks[0].shape.classes.name(self.scenario.truth(key));
            let by = self.scenario.is_fleet.then_some(WATCHED_ROOM);
            let label = serde_json::json!({ "key": key.0, "by": by, "class": class });
            self.world.gateway.handle_label(self.world.now, 0, label.to_string().as_bytes());
        }
    }

    /// Does what the live driver does.
    pub fn serve_gateway(&mut self) {
        while self.world.gateway_is_running {
            self.take_outputs();
            if self.writing.is_none() {
                let batch = self.world.gateway.poll_write(self.world.now);
                // An inquiry of `votes` is not in a snapshot, so its recovery is close but not exact.
                let is_exact = self.scenario.has(Fault::GatewayCrash)
                    && self.scenario.method != FusionMethod::Votes;
                self.writing = batch.map(|batch| {
                    (
                        batch,
                        (is_exact && self.rng.u8(..4) == 0)
                            .then(|| self.world.gateway.engine_state(0)),
                    )
                });
            }
            // A write may take a while.
            if self.writing.is_none() || self.injector.is_enabled && self.rng.bool() {
                return;
            }
            let result = if self.injector.disk_is_failing() {
                [WriteResult::Failed, WriteResult::Unconfirmed][self.rng.usize(..2)]
            } else {
                WriteResult::Written
            };
            self.finish_writing(result);
        }
    }

    pub fn finish_writing(&mut self, result: WriteResult) {
        let Some((batch, state)) = self.writing.take() else { return };
        if result != WriteResult::Failed {
            if self.scenario.peers.is_none() {
                self.auditor.handle_stored(&batch);
            }
            self.durable_state = state;
        }
        let outcome = self.disk.write(&batch, result);
        self.world.gateway.handle_written(batch, outcome);
    }

    fn take_outputs(&mut self) {
        while let Some(output) = self.world.gateway.poll_output() {
            match &output {
                Output::Decision { decision, .. } if !decision.is_of_site() => {
                    let plan = &self.deployment.tasks[0];
                    match Some(decision.by(plan)).filter(|_| !plan.shape.is_plain) {
                        None | Some(WATCHED_ROOM) => self.auditor.handle_decision(decision.clone()),
                        Some("west") => self.neighbour.handle_decision(decision.clone()),
                        Some(_) => {}
                    }
                }
                Output::Receipt(receipt) if self.injector.broker_is_up() => {
                    let key = Key(serde_json::to_value(receipt).unwrap()["key"].as_u64().unwrap());
                    self.unanswered.remove(&key);
                    self.auditor.handle_receipt(key, receipt.records.summary());
                }
                Output::Notice { notice: Notice::Joined { device }, .. }
                    if !self.is_deciding && !device.starts_with("west") =>
                {
                    self.is_deciding = true;
                    self.injector.disturb();
                }
                Output::Notice {
                    notice: Notice::Rejected { rejection: Rejection::Future, sender },
                    ..
                } if !self.scenario.misleads_devices() => {
                    panic!("{sender} reports from the future, though it has been told the time")
                }
                Output::Notice {
                    notice: Notice::Rejected { rejection: Rejection::Future | Rejection::Late, .. },
                    ..
                } => self.rejected += 1,
                _ => {}
            }
        }
    }

    /// A dead device shows in the decisions, and does not hold them up.
    fn check_liveness(&self) {
        let (schedule, now) = (self.schedule(), self.world.now);
        let overdue =
            schedule.slot_at(now.unix_us.saturating_sub(schedule.wait_us + schedule.period_us));
        let Some(last) = self
            .auditor
            .last_decision()
            .filter(|_| self.is_deciding && self.injector.is_steady(schedule))
        else {
            return;
        };
        assert!(
            last.key >= overdue,
            "decisions have stalled at {:?}, and {overdue:?} is overdue",
            last.key
        );
        let patience_slots = MISSED_HEARTBEATS * u64::from(schedule.heartbeat_slots)
            + 2 * (schedule.wait_us / schedule.period_us + 2);
        if self.injector.slots_down(0) > patience_slots {
            assert!(last.missing.contains(&"a".to_owned()), "{last:?} hides a dead device");
        }
    }

    fn check_recovery(mut self) {
        let misled = self.scenario.misleads_devices();
        let is_fusion = self.scenario.peers.is_none();
        if is_fusion {
            self.auditor.check_health(HEALTHY_SLOTS as usize, if misled { 12 } else { 22 });
        } else {
            self.sites.check_health();
        }
        if self.scenario.shares_model() {
            self.neighbour.check_health(HEALTHY_SLOTS as usize, if misled { 12 } else { 22 });
        }
        assert!(self.unanswered.len() < 20, "{} labels have no receipt", self.unanswered.len());

        // The power fails once more, and every acknowledged label must still be known.
        self.crash_gateway();
        self.restart_gateway();
        self.auditor.acknowledged.clone().into_iter().for_each(|key| self.send_label(key));
        (0..HEALTHY_SLOTS * TICKS_PER_SLOT).for_each(|_| self.tick());
        let counts: Vec<_> =
            self.world.hosts.iter().map(|host| host.device.counts().next().unwrap().0).collect();
        let counted_through = self.schedule().slot_at(self.world.now.unix_us);
        (0..HEALTHY_SLOTS * TICKS_PER_SLOT).for_each(|_| self.tick());
        if !self.scenario.reuses_keys() {
            self.auditor.check_repeats();
        }
        if !misled {
            self.auditor.check_slots(1 + self.schedule().wait_us / self.schedule().period_us);
        }
        if is_fusion && !misled && !self.scenario.method.has_trouble_sites() {
            (0..).zip(counts).for_each(|(member, counts)| {
                self.auditor.check_counts(member, counts, counted_through, self.rejected)
            });
        }
    }
}
