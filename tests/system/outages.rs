//! Readings outlive the absence of the broker, the gateway or the link.
//!
//! One device has every site, so a label is `learned` only if that device's readings have arrived.
//!
//! A handshake may correct the device's clock by as much as the machine delayed it, and the device then
//! skips slots. So these tests find out which slots it has sensed, and demand all of those. The
//! simulator's `outages` demands every slot.

use fogline_core::wire::Envelope;
use fogline_core::{Capacity, Device, Heap, Instant, Key, Reading, SensorId, Sensors};
use fogline_tests::{Client, Mosquitto, Process, Proxy, wait_for};

use crate::site::{ONE_DEVICE, Site, key_of, labels_learned, let_slots_pass, slot};

/// Notes the slot that a device reads.
struct SlotProbe(Option<Key>);

impl Sensors for SlotProbe {
    fn find(&mut self, _: &str) -> Option<SensorId> {
        Some(SensorId(0))
    }

    fn read(&mut self, _: SensorId, key: Key) -> Reading {
        self.0 = Some(key);
        Reading::MISSING
    }
}

/// Waits until the agent's saved state shows that it has sensed `key`, and returns its next slot.
fn wait_until_saved(site: &Site, key: u64) -> u64 {
    wait_for("a saved state with that slot", || {
        let saved = std::fs::read(site.state("co2").join("device.state")).ok()?;
        let mut probe = SlotProbe(None);
        let device = Device::new(Heap, Capacity::HOST, 0);
        let mut device = device.restore(&saved, &mut probe).expect("a snapshot");
        // With a date of 1970, it goes on from its last reading.
        device.assume_time(Instant::default(), 0);
        device.handle_timeout(device.poll_timeout()?, &mut probe);
        probe.0.map(|next| next.0).filter(|next| *next > key)
    })
}

/// Waits until the agent sends a message about `key` or a later slot, as its heartbeats are.
fn wait_until_sent(site: &Site, key: u64) {
    let client = Client::connect(site.port, "f1/office/co2/u/+");
    wait_for("a message about that slot", || {
        let (_, packet) = client.next();
        Envelope::decode(&packet).ok()?.items().any(|(sent, _)| sent.0 >= key).then_some(())
    });
}

/// The long wait lets a device that a busy machine has held up catch up on every slot.
fn site(period_ms: u64, method: &str) -> Site {
    let wait_ms = (10_000 * period_ms).min(30_000);
    let timing = format!("period = '{period_ms}ms'\nwait = '{wait_ms}ms'\nlabel_window = 100000");
    Site::new(&format!("{timing}\nmethod = '{method}'\n{ONE_DEVICE}"))
}

#[test]
fn an_agent_that_starts_with_the_broker_down_samples_and_spools_from_its_saved_role() {
    let site = site(10, "raw");
    let broker = Mosquitto::start(site.port);
    let (_gateway, mut agent) = (site.gateway(), site.agent("co2"));
    site.whole_decisions(1);
    agent.stop();
    drop(broker);

    let mut agent = site.agent("co2");
    agent.wait_for_line("no connection");
    agent.wait_for_line("goes on from its saved state");
    let alone = let_slots_pass(200, 10);
    let _broker = Mosquitto::start(site.port);
    agent.wait_for_line("has rejoined");
    let client = site.decisions();
    client.json_until("the present", |next| key_of(next) > alone.end && next["missing"].is_null());
    site.expect_outcome(alone.start + 50..alone.end - 50, "learned");
    agent.stop();
    assert_eq!(agent.number_after("dropped: "), 0);
}

#[test]
fn an_agent_that_is_back_within_a_heartbeat_leaves_no_readings_for_the_time_it_was_off() {
    let site = Site::new(&format!("period = '20ms'\nheartbeat = '10m'\n{ONE_DEVICE}"));
    let _broker = Mosquitto::start(site.port);
    let (_gateway, mut agent) = (site.gateway(), site.agent("co2"));
    site.whole_decisions(1);
    agent.stop();
    let off = let_slots_pass(50, 20);
    let _agent = site.agent("co2");
    wait_until_sent(&site, off.end);
    site.teach(1);
    // For a heartbeat, the gateway allows that a spool may still bring them.
    site.expect_outcome(off.start + 1..off.end - 1, "pending");
}

#[test]
fn a_broker_that_restarts_with_no_sessions_costs_no_reading() {
    let site = site(10, "raw");
    let broker = Mosquitto::start(site.port);
    let (mut gateway, _agent) = (site.gateway(), site.agent("co2"));
    let first = key_of(&site.whole_decisions(1)[0]);
    drop(broker);
    let sensed = first..wait_until_saved(&site, slot(10) + 100);
    let _broker = Mosquitto::start(site.port);
    let client = site.decisions();
    client.json_until("the present", |next| key_of(next) > sensed.end && next["missing"].is_null());
    site.expect_outcome(sensed.clone(), "learned");
    assert!(site.score() >= 90);
    assert_eq!(labels_learned(&mut gateway) as u64, sensed.end - first);
}

#[test]
fn labels_for_5000_slots_that_the_gateway_was_down_for_are_learned() {
    let site = site(2, "codes");
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, mut agent) = (site.gateway(), site.agent("co2"));
    site.teach(1);
    gateway.kill();
    let outage = let_slots_pass(5_000, 2);
    wait_until_sent(&site, outage.end);
    let mut gateway = site.gateway();
    site.whole_decisions(1);
    site.expect_outcome(outage, "learned");
    assert!(site.score() >= 90, "the readings were matched to the wrong labels");
    assert_eq!(labels_learned(&mut gateway), 5_001);
    agent.stop();
    assert_eq!(agent.number_after("dropped: "), 0);
    let [taken, held_back, spooled] =
        ["taken: ", "held back: ", "spooled: "].map(|count| agent.number_after(count));
    assert!(taken - held_back - spooled >= 10_000, "the spool was never cleared");
}

#[test]
fn a_link_cut_with_a_full_window_loses_nothing_and_nor_do_65536_messages_after_it() {
    const WINDOW_BYTES: usize = 256 * 8;
    let site = site(3, "raw");
    let (_broker, proxy) = (Mosquitto::start(site.port), Proxy::start(site.port));
    let client = site.decisions();
    let _gateway = site.gateway();
    let mut agent = Process::start(&mut site.agent_command("co2", proxy.port));
    let first = key_of(&client.json_until("every site", |next| next["missing"].is_null()));

    proxy.go_dead();
    // Three messages a slot, so 100 slots overfill the window.
    let dead = first..wait_until_saved(&site, slot(3) + 100);
    wait_for("a window to be lost", || (proxy.swallowed() > WINDOW_BYTES).then_some(()));
    proxy.cut();
    agent.wait_for_line("has rejoined");
    let mut keys = first + 1..;
    let mut next_decision = || {
        let decision = client.next_json();
        assert_eq!(Some(key_of(&decision)), keys.next());
        decision
    };
    let rejoined = slot(3);
    while key_of(&next_decision()) <= rejoined {}
    site.expect_outcome(dead, "learned");

    let settled = slot(3);
    while key_of(&next_decision()) < settled {}
    for _ in 0..65_536 / 3 + 100 {
        let decision = next_decision();
        assert!(decision["missing"].is_null(), "{decision}");
    }
    assert!(site.score() >= 90);
    agent.stop();
    assert_eq!(agent.number_after("dropped: "), 0);
}

#[test]
fn a_burst_of_10000_readings_is_delivered_and_decided() {
    let site = site(3, "raw");
    let _broker = Mosquitto::start(site.port);
    let client = site.decisions();
    let (gateway, agent) = (site.gateway(), site.agent("co2"));
    site.teach(1);

    agent.signal("STOP");
    // Three readings a slot. The stall takes a third of the wait, so none of them runs out.
    let burst = let_slots_pass(3_334, 3);
    agent.signal("CONT");
    client.json_until("the burst", |next| key_of(next) + 1 == burst.start);
    for key in burst.clone() {
        let decision = client.next_json();
        assert!(key_of(&decision) == key && decision["missing"].is_null(), "{key}: {decision}");
    }
    site.expect_outcome(burst, "learned");
    assert_eq!([gateway, agent].map(|process| process.count_lines("not keeping up")), [0, 0]);
}
