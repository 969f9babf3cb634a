//! A gateway process and agent processes, on a real broker.

use std::io::Read;

use fogline_tests::{Client, Mosquitto, Process, gateway, real_data};
use serde_json::json;

use crate::site::{LABELS, QUICK, Site, key_of, slot};

/// The recording, turned so that `--play` reaches its first row in the slot `first_key`.
fn starting_at(recording: &str, first_key: u64) -> String {
    let mut lines: Vec<&str> = recording.lines().collect();
    let rows = &mut lines[1..];
    rows.rotate_right((first_key % rows.len() as u64) as usize);
    lines.join("\n")
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn three_agents_on_mosquitto_decide_every_slot_once_and_learn_the_occupancy() {
    const PERIOD_MS: u64 = 8;
    let path = real_data("occupancy.csv.gz");
    let mut recording = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap())
        .read_to_string(&mut recording)
        .unwrap();
    let site = Site::with(
        |port| format!("url = 'mqtt://127.0.0.1:{port}'"),
        &format!(
            "period = '{PERIOD_MS}ms'\nwait = '2s'\nmethod = 'podsm'\ntrouble_factor = 1.5\nbatch = 1000"
        ),
        &starting_at(&recording, slot(PERIOD_MS)),
    );
    let _broker = Mosquitto::start(site.port);
    let client = site.decisions();
    let _processes = (site.gateway(), site.agents());

    let decided = |_| {
        let decision = client.next_json();
        (key_of(&decision), site.label(&client, &decision))
    };
    let (keys, right): (Vec<u64>, Vec<bool>) = (0..9_000).map(decided).unzip();
    assert!(keys.is_sorted_by(|a, b| a < b), "a slot was decided twice, or out of order");
    let slots = keys[keys.len() - 1] - keys[0] + 1;
    assert!(keys.len() as f64 >= 0.99 * slots as f64, "{} decisions in {slots} slots", keys.len());
    let accuracy = right[6_000..].iter().filter(|right| **right).count() as f64 / 3_000.0;
    assert!(accuracy >= 0.85, "{accuracy}");
}

#[test]
fn agents_may_start_before_the_gateway_and_its_embedded_broker() {
    let site = Site::embedded(QUICK);
    let agents = site.agents();
    agents.iter().for_each(|agent| _ = agent.wait_for_line("no connection"));
    let _gateway = site.gateway();
    let client = site.decisions();
    let first = client.next_json();
    assert_eq!(
        (&first["status"], &first["class"], &first["by"]),
        (&json!("warming-up"), &json!(null), &json!("occupancy"))
    );
    site.label_until(&client, "ok", &[]);
    assert!(site.label_next(&client, 100) >= 90);
}

#[test]
fn every_method_learns_live() {
    for method in ["codes", "votes", "raw", "delta", "hdsm"] {
        let site = Site::new(&format!("period = '10ms'\nwait = '1s'\nmethod = '{method}'"));
        let _broker = Mosquitto::start(site.port);
        let client = site.decisions();
        let _processes = (site.gateway(), site.agents());
        site.label_until(&client, "ok", &[]);
        site.label_next(&client, 150);
        assert!(site.label_next(&client, 100) >= 90, "{method}");
    }
}

#[test]
fn a_killed_agent_degrades_decisions_without_stalling_them_and_can_return() {
    // Were anything to wait for the dead agent, the test would give up long before this.
    let site = Site::new("period = '20ms'\nwait = '3m'\nmethod = 'podsm'");
    let _broker = Mosquitto::start(site.port);
    let client = site.decisions();
    let (gateway, [mut co2, _humidity, _temperature]) = (site.gateway(), site.agents());
    site.label_until(&client, "ok", &[]);

    co2.kill();
    let first = key_of(&site.label_until(&client, "degraded", &["co2"]));
    assert!(site.label_next(&client, 100) >= 85);
    assert_eq!(key_of(&client.next_json()), first + 101);
    gateway.wait_for_line("device \"co2\" has left");

    let _co2 = site.agent("co2");
    site.label_until(&client, "ok", &[]);
}

#[test]
fn a_frozen_agent_is_given_up_on_and_taken_back() {
    let site = Site::new("period = '20ms'\nwait = '200ms'\nheartbeat = '200ms'");
    let _broker = Mosquitto::start(site.port);
    let client = site.decisions();
    let (gateway, agents) = (site.gateway(), site.agents());
    site.label_until(&client, "ok", &[]);
    agents[1].signal("STOP");
    site.label_until(&client, "degraded", &["humidity"]);
    gateway.wait_for_line("device \"humidity\" has missed three heartbeats");
    agents[1].signal("CONT");
    site.label_until(&client, "ok", &[]);
}

#[test]
fn garbage_is_counted_and_decisions_go_on() {
    let site = Site::new(QUICK);
    let _broker = Mosquitto::start(site.port);
    let client = site.decisions();
    let (mut gateway, mut agents) = (site.gateway(), site.agents());
    site.label_until(&client, "ok", &[]);

    let (uplink, _) = Client::connect(site.port, "f1/office/co2/u/+").next();
    let payloads = [&b"\xff\x00garbage"[..], b"", b"{\"key\":1}", &[0x81; 50_000]];
    for topic in [&uplink, "f1/office/co2/u/0", &uplink.replace("/u/", "/d/"), "f1/office/co2/d/0"]
    {
        payloads.iter().for_each(|payload| client.publish(topic, *payload));
    }
    client.publish(&uplink, vec![0; 1 << 20]);
    gateway.wait_for_line("over the limit");
    agents[0].wait_for_line("cannot read");
    site.label_until(&client, "ok", &[]);
    assert!(site.label_next(&client, 100) >= 90);

    gateway.signal("TERM");
    assert!(gateway.wait().success());
    let summary = gateway.wait_for_line("Messages ignored");
    assert!(summary.contains(" 8 malformed, 1 oversize"), "{summary}");
    assert!(agents.iter_mut().all(|agent| agent.status().is_none()));
}

#[test]
fn every_label_gets_a_receipt() {
    let site = Site::embedded(QUICK);
    let _processes = (site.gateway(), site.agents());
    let (client, receipts) = (site.decisions(), site.receipts());
    // The label of a record that lacks a site would be pending.
    let key = key_of(&site.whole_decisions(1)[0]);
    let labels = [
        (json!({ "key": key, "class": "1" }), "learned"),
        (json!({ "key": key, "class": 1 }), "duplicate"),
        (json!({ "key": 5, "class": "1" }), "unknown"),
        (json!({ "key": key, "class": "7" }), "invalid"),
    ];
    for (label, outcome) in labels {
        client.publish(LABELS, label.to_string());
        let receipt = receipts.next_json();
        assert_eq!((&receipt["key"], &receipt["outcome"]), (&label["key"], &json!(outcome)));
    }
}

#[test]
fn an_agent_that_the_deployment_lacks_is_told_so_on_both_sides() {
    let site = Site::embedded(QUICK);
    let (gateway, stranger) = (site.gateway(), site.agent("c02"));
    gateway.wait_for_line("device \"c02\" said hello, but the deployment has nothing on it");
    stranger.wait_for_line("has no device \"c02\"");
}

#[test]
fn an_agent_whose_recording_lacks_its_feature_says_so_on_both_sides_and_stays_up() {
    let site = Site::embedded(QUICK);
    site.folder.write("office.csv", "C02,class\n400,0\n");
    let (gateway, mut agent) = (site.gateway(), site.agent("co2"));
    assert!(agent.wait_for_line("office.csv:1").contains("Did you mean \"C02\"?"));
    gateway.wait_for_line("it has no sensor for \"CO2\"");
    agent.stop();
}

#[test]
fn a_taken_port_is_an_error_that_says_what_to_do() {
    let site = Site::embedded(QUICK);
    let _broker = Mosquitto::start(site.port);
    let mut gateway = Process::start(gateway().arg("run").arg(&site.deployment));
    assert_eq!(gateway.wait().code(), Some(1));
    gateway.wait_for_line(&format!("set url = \"mqtt://127.0.0.1:{}\"", site.port));
}

#[test]
fn a_mistyped_log_level_is_named_and_hides_no_warning() {
    let site = Site::new(QUICK);
    let logging =
        |level| Process::start(site.agent_command(level, site.port).env("FOGLINE_LOG", level));
    let [mistyped, target, sound] = ["warning", "mqtt5=debug", "warn"].map(logging);
    for (agent, complaints, infos) in [(mistyped, 1, 2), (target, 0, 2), (sound, 0, 0)] {
        agent.wait_for_line("no connection");
        let counts =
            ["ignored FOGLINE_LOG=\"warning\"", "INFO"].map(|text| agent.count_lines(text));
        assert_eq!(counts, [complaints, infos]);
    }
}
