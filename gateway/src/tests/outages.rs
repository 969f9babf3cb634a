//! Outages, stalls and kills on a virtual clock, where every slot can be accounted for.
//!
//! One device has every site, so a label is learned only if that device's readings have arrived.

use std::ops::Range;
use std::sync::Arc;

use fogline_core::{Key, Reading, SensorId, Sensors};
use fogline_engine::deployment::Deployment;
use fogline_engine::gateway::Gateway;
use fogline_engine::labels::Outcome;
use fogline_engine::task::{Decision, Output};
use fogline_engine::testing::{FIRST_KEY, parse};
use fogline_host::device::{host_device, snapshot};
use serde_json::json;
use tempfile::TempDir;

use crate::sim::{DeviceSensors, World, relearn};
use crate::store::Store;

const PERIOD_US: u64 = 10_000;
const SITES: u64 = 3;
/// Longer than any back-off of these tests.
const REJOIN_SLOTS: u64 = 1_000;

fn class_of(key: u64) -> u8 {
    fastrand::Rng::with_seed(key).u8(..2)
}

/// The classes are 1 apart and a reading is off by up to 1.5, so the best rule is right 98% of the time.
struct NoisySensors;

impl DeviceSensors for NoisySensors {}

impl Sensors for NoisySensors {
    fn find(&mut self, feature: &str) -> Option<SensorId> {
        ["a", "b", "c"].into_iter().zip(0..).find(|it| it.0 == feature).map(|it| SensorId(it.1))
    }

    fn read(&mut self, sensor: SensorId, key: Key) -> Reading {
        let noise = fastrand::Rng::with_seed(!(SITES * key.0 + u64::from(sensor.0))).f32();
        Reading::new(f32::from(class_of(key.0)) + 1.5 * noise)
    }
}

struct OutageRun {
    deployment: Arc<Deployment>,
    world: World,
    store: Store,
    _folder: TempDir,
    boots: u16,
    decisions: Vec<Decision>,
    receipts: Vec<Outcome>,
}

impl OutageRun {
    /// Starts with the device joined, and the slot `FIRST_KEY` about to begin.
    fn start(method: &str) -> Self {
        let deployment = parse(&format!(
            "name = 'test'
            [tasks.shape]
            kind = 'fusion'
            classes = ['0', '1']
            method = '{method}'
            period = '{PERIOD_US}us'
            wait = '100s'
            label_window = 100000
            sites.a = {{ features = ['a'], device = 'pi' }}
            sites.b = {{ features = ['b'], device = 'pi' }}
            sites.c = {{ features = ['c'], device = 'pi' }}"
        ));
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let (mut world, mut store) =
            (World::new(&deployment, 1_000, 0), Store::lock(folder.path()).unwrap());
        world.now.unix_us = FIRST_KEY * PERIOD_US - PERIOD_US / 2;
        store.recover(world.now, &deployment, &mut world.gateway).unwrap();
        world.connect();
        let (decisions, receipts) = (Vec::new(), Vec::new());
        Self { deployment, world, store, _folder: folder, boots: 1, decisions, receipts }
    }

    fn next_slot(&self) -> u64 {
        self.world.now.unix_us / PERIOD_US + 1
    }

    /// Lets slots pass, and returns them.
    fn pass(&mut self, slots: u64) -> Range<u64> {
        let (first, until_us) = (self.next_slot(), self.world.now.unix_us + slots * PERIOD_US);
        self.serve();
        while self.world.step(until_us, &mut NoisySensors) {
            self.serve();
        }
        first..first + slots
    }

    fn serve(&mut self) {
        if !self.world.gateway_is_running {
            return;
        }
        if let Some(batch) = self.world.gateway.poll_write(self.world.now) {
            let outcome = self.store.write(&batch, &self.deployment);
            self.world.gateway.handle_written(self.world.now, batch, outcome);
        }
        relearn(&mut self.world.gateway, self.world.now, &mut self.store);
        while let Some(output) = self.world.gateway.poll_output() {
            match output {
                Output::Decision { decision, .. } => self.decisions.push(decision),
                Output::Receipt(receipt) => self.receipts.push(receipt.records.summary()),
                Output::Notice { .. } => {}
            }
        }
    }

    fn stop_broker(&mut self) {
        self.world.network.is_cut[0] = true;
        self.world.gateway.handle_disconnected();
        self.world.hosts[0].device.handle_disconnected();
    }

    fn start_broker(&mut self) {
        self.world.network.is_cut[0] = false;
        self.world.gateway.handle_connected(self.world.now);
        self.world.connect();
    }

    fn restart_gateway(&mut self) {
        self.boots += 1;
        let world = &mut self.world;
        world.gateway = Gateway::new(&self.deployment, 0, self.boots);
        self.store.recover(world.now, &self.deployment, &mut world.gateway).unwrap();
        world.gateway.handle_connected(world.now);
        world.gateway_is_running = true;
    }

    fn restart_device(&mut self, saved: &[u8]) {
        self.boots += 1;
        let (host, now) = (&mut self.world.hosts[0], self.world.now);
        host.device = host_device(self.boots.into()).restore(saved, &mut NoisySensors).unwrap();
        host.device.assume_time(now.instant, now.unix_us);
        host.is_running = true;
        self.world.flush_device(0);
    }

    #[track_caller]
    fn expect_outcome(&mut self, keys: impl IntoIterator<Item = u64>, outcome: Outcome) {
        let keys = Vec::from_iter(keys);
        for batch in keys.chunks(500) {
            for &key in batch {
                let label = json!({ "key": key, "class": class_of(key).to_string() });
                self.world.gateway.handle_label(self.world.now, 0, label.to_string().as_bytes());
            }
            self.pass(10);
        }
        let receipts = std::mem::take(&mut self.receipts);
        assert_eq!(receipts.len(), keys.len());
        assert_eq!(keys.iter().zip(receipts).find(|(_, actual)| *actual != outcome), None);
    }

    /// Every slot so far was decided once, in order and with every site.
    #[track_caller]
    fn expect_every_decision(&self) {
        let keys = self.decisions.iter().map(|decision| decision.key.0);
        assert!(keys.eq(FIRST_KEY..self.next_slot()), "a slot was left out or repeated");
        let incomplete = self.decisions.iter().find(|decision| !decision.missing.is_empty());
        assert_eq!(incomplete.map(|decision| decision.key), None);
    }

    /// Every slot so far was sensed, and can be learned. The spool has only the latest.
    #[track_caller]
    fn expect_every_reading(&mut self) {
        let slots = FIRST_KEY..self.next_slot();
        let (counts, _) = self.world.hosts[0].device.counts().next().unwrap();
        let sensed = SITES * (slots.end - slots.start);
        assert_eq!((counts.produced as u64, counts.dropped), (sensed, 0));
        self.expect_outcome(slots.clone(), Outcome::Learned);
        assert_eq!(self.world.gateway.labels_learned(0), slots.end - slots.start);
        // A reading leaves the spool once it is stored, and the labels have forced a commit.
        self.pass(100);
        let (_, spooled) = self.world.hosts[0].device.counts().next().unwrap();
        assert!((spooled as u64) < SITES * REJOIN_SLOTS, "{spooled} are still spooled");
    }

    /// How many of the next 1,000 slots are decided rightly.
    fn score(&mut self) -> usize {
        let slots = self.pass(1_000);
        let scored = self.decisions.iter().filter(|decision| slots.contains(&decision.key.0));
        scored.filter(|it| it.vote.is_some_and(|vote| vote.class.0 == class_of(it.key.0))).count()
    }
}

#[test]
fn a_broker_outage_costs_no_reading() {
    let mut run = OutageRun::start("raw");
    run.pass(50);
    run.stop_broker();
    run.pass(200);
    run.start_broker();
    run.pass(REJOIN_SLOTS);
    run.expect_every_reading();
}

#[test]
fn a_device_that_restarts_with_the_broker_down_loses_no_reading() {
    let mut run = OutageRun::start("raw");
    run.pass(50);
    run.stop_broker();
    run.restart_device(&snapshot(&run.world.hosts[0].device));
    run.pass(200);
    run.start_broker();
    run.pass(REJOIN_SLOTS);
    run.expect_every_reading();
}

#[test]
fn all_5000_slots_that_the_gateway_was_down_for_are_learned() {
    let mut run = OutageRun::start("codes");
    let taught = run.pass(1);
    run.expect_outcome(taught, Outcome::Learned);
    run.world.gateway_is_running = false;
    let outage = run.pass(5_000);
    run.restart_gateway();
    let after = run.pass(REJOIN_SLOTS);
    let (counts, spooled) = run.world.hosts[0].device.counts().next().unwrap();
    assert!(counts.dropped == 0 && (spooled as u64) < SITES * REJOIN_SLOTS, "{spooled}");
    run.expect_outcome(outage.start..after.end, Outcome::Learned);
    assert_eq!(run.world.gateway.labels_learned(0), 5_001 + REJOIN_SLOTS);
    assert!(run.score() >= 900, "the readings were matched to the wrong labels");
}

#[test]
fn the_slots_of_an_outage_are_decided_afterwards_and_marked_as_late() {
    let mut run = OutageRun::start("raw");
    run.pass(50);
    run.world.gateway_is_running = false;
    let outage = run.pass(300);
    run.restart_gateway();
    run.pass(REJOIN_SLOTS);
    let late = Vec::from_iter(run.decisions.iter().filter(|it| it.is_late).map(|it| it.key.0));
    assert!(outage.into_iter().all(|key| late.contains(&key)), "{late:?}");
    let output = Output::Decision {
        task: 0,
        decision: run.decisions.iter().find(|it| it.is_late).unwrap().clone(),
    };
    assert_eq!(run.world.gateway.publication_of(&output), None);
}

#[test]
fn a_gateway_that_boots_with_its_clock_behind_loses_no_spooled_reading_and_misdates_none() {
    // It shows the time of the power cut, or of an hour before, or a date that was never set.
    for behind_slots in [3_000, 363_000, FIRST_KEY] {
        let mut run = OutageRun::start("raw");
        let before = run.pass(2_000);
        run.expect_outcome(before.clone(), Outcome::Learned);
        run.world.gateway_is_running = false;
        let outage = run.pass(3_000);
        run.world.now.unix_us -= behind_slots * PERIOD_US;
        run.restart_gateway();
        run.pass(500);
        run.world.set_clock(run.world.now.unix_us + behind_slots * PERIOD_US);
        let after = run.pass(3 * REJOIN_SLOTS);
        let (counts, _) = run.world.hosts[0].device.counts().next().unwrap();
        assert_eq!(counts.dropped, 0);
        // A clock that is not behind the store misleads the device until it is set.
        let misled =
            if behind_slots == 3_000 { outage.end..after.start + REJOIN_SLOTS } else { 0..0 };
        run.expect_outcome(
            (before.end..after.end).filter(|key| !misled.contains(key)),
            Outcome::Learned,
        );
        assert!(run.score() >= 900, "the readings were matched to the wrong labels");
    }
}

#[test]
fn a_link_cut_with_a_full_window_leaves_no_decision_incomplete_and_nor_do_65536_messages() {
    let mut run = OutageRun::start("raw");
    run.pass(50);
    run.world.network.is_cut[0] = true;
    run.pass(500);
    run.world.network.is_cut[0] = false;
    run.world.hosts[0].device.handle_disconnected();
    run.world.connect();
    run.pass(65_536 / SITES + 100);
    run.expect_every_decision();
    run.expect_every_reading();
}

#[test]
fn a_burst_of_all_the_slots_within_the_wait_is_decided_to_the_last() {
    let mut run = OutageRun::start("raw");
    run.pass(50);
    run.world.hosts[0].is_running = false;
    // The wait is 10,000 slots, and the backlog takes a few to arrive.
    run.pass(9_990);
    run.world.hosts[0].is_running = true;
    run.world.flush_device(0);
    run.pass(REJOIN_SLOTS);
    run.expect_every_decision();
    run.expect_every_reading();
}

#[test]
fn fifty_kills_keep_every_label_once_and_the_accuracy_of_an_undisturbed_twin() {
    let [disturbed, undisturbed] = [true, false].map(|has_kills| {
        let (mut run, mut rng) = (OutageRun::start("codes"), fastrand::Rng::with_seed(1));
        let mut taught = Vec::new();
        for kill in 0..50 {
            let saved = snapshot(&run.world.hosts[0].device);
            let slots = run.pass(30);
            // A slot whose readings were held back is decided only at the device's next message.
            run.pass(150);
            run.expect_outcome(slots.clone(), Outcome::Learned);
            taught.extend(slots);
            run.pass(rng.u64(..40));
            let down_slots = rng.u64(1..20);
            match has_kills.then_some(kill % 3) {
                None => _ = run.pass(down_slots),
                Some(0) => {
                    run.world.gateway_is_running = false;
                    run.pass(down_slots);
                    run.restart_gateway();
                }
                Some(1) => {
                    run.stop_broker();
                    run.pass(down_slots);
                    run.start_broker();
                }
                Some(_) => {
                    run.world.hosts[0].is_running = false;
                    run.pass(down_slots);
                    run.restart_device(&saved);
                    run.world.connect();
                }
            }
            run.pass(100);
        }
        run.expect_outcome(taught, Outcome::Duplicate);
        assert_eq!(run.world.gateway.labels_learned(0), 50 * 30);
        run.score()
    });
    assert!(
        undisturbed > 900 && disturbed + 10 >= undisturbed,
        "{disturbed} against {undisturbed}"
    );
}
