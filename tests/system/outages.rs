//! Readings outlive the absence of the broker, the gateway or the link.
//!
//! One device has every site, so a label is `learned` only if that device's readings have arrived.

use fogline_tests::{Mosquitto, Process, Proxy, wait_for};

use crate::site::{ONE_DEVICE, Site, key_of, labels_learned, let_slots_pass};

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
fn a_broker_that_restarts_with_no_sessions_costs_no_reading() {
    let site = site(10, "raw");
    let broker = Mosquitto::start(site.port);
    let (mut gateway, _agent) = (site.gateway(), site.agent("co2"));
    let first = key_of(&site.whole_decisions(1)[0]);
    drop(broker);
    let outage = let_slots_pass(200, 10);
    let _broker = Mosquitto::start(site.port);
    let client = site.decisions();
    client.json_until("the present", |next| key_of(next) > outage.end && next["missing"].is_null());
    // The handshake may correct the device's clock, which then leaps the last few.
    let sensed = first..outage.end - 50;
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
    // Any slots that the handshake makes the device leap are among these.
    let_slots_pass(250, 2);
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
    let dead = let_slots_pass(500, 3);
    wait_for("a window to be lost", || (proxy.swallowed() > WINDOW_BYTES).then_some(()));
    proxy.cut();
    agent.wait_for_line("has rejoined");
    let rejoined = let_slots_pass(1, 3).end;
    let mut incomplete = 0;
    // Three messages a slot.
    for key in first + 1..rejoined + 65_536 / 3 + 100 {
        let decision = client.next_json();
        assert_eq!(key_of(&decision), key);
        incomplete += usize::from(!decision["missing"].is_null());
        if key == dead.end {
            site.expect_outcome(dead.clone(), "learned");
        }
    }
    // A device leaps a few slots when a handshake corrects its clock, but never a window's worth.
    assert!(incomplete < 256 / 3, "{incomplete} decisions lacked a reading");
    assert!(site.score() >= 90);
    agent.stop();
    assert_eq!(agent.number_after("dropped: "), 0);
}

#[test]
fn a_burst_of_10000_readings_is_delivered_and_decided() {
    let site = site(1, "raw");
    for (name, feature) in [("humidity", "Humidity"), ("temperature", "Temperature")] {
        site.edit(&format!("sites.{name}.features = ['{feature}']"), "");
        site.edit(&format!("sites.{name}.device = 'co2'"), "");
    }
    let _broker = Mosquitto::start(site.port);
    let client = site.decisions();
    let (gateway, agent) = (site.gateway(), site.agent("co2"));
    client.json_until("every site", |next| next["missing"].is_null());

    agent.signal("STOP");
    // By then the wait has run out, and 10,000 slots are open.
    let first = key_of(&client.json_until("a timeout", |next| !next["missing"].is_null()));
    agent.signal("CONT");
    let burst = first + 1..first + 10_001;
    burst.clone().for_each(|key| assert_eq!(key_of(&client.next_json()), key));
    client.json_until("every site", |next| next["missing"].is_null());
    // The oldest ran out while the agent woke.
    site.expect_outcome(burst.skip(5_000), "learned");
    assert_eq!([gateway, agent].map(|process| process.count_lines("not keeping up")), [0, 0]);
}
