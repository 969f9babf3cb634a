//! Peers tasks on real processes, and on real recordings.

use std::collections::BTreeSet;
use std::fmt::Write;

use fogline_tests::{
    Client, Mosquitto, Process, Scratch, agent, free_port, gateway, real_data, replay,
};
use serde_json::Value;

use crate::site::{key_of, slot};

const PERIOD_MS: u64 = 40;

/// The pressure falls at `far` for 30 slots in every 200, and `near` senses nothing.
pub fn leaks() -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..200).fold("near,far\n".to_owned(), |mut rows, at| {
        let [near, far] = [4.0, if at < 30 { 2.0 } else { 4.0 }].map(|bar| bar + 0.1 * rng.f64());
        writeln!(rows, "{near:.3},{far:.3}").expect("room");
        rows
    })
}

#[test]
fn sites_go_on_deciding_and_raising_events_from_each_others_votes_without_the_gateway() {
    let (port, folder) = (free_port(), Scratch::default());
    let (_broker, url) = (Mosquitto::start(port), format!("mqtt://127.0.0.1:{port}"));
    let deployment = format!(
        "name = 'pipe'
        broker.url = '{url}'
        [tasks.leaks]
        kind = 'peers'
        period = '{PERIOD_MS}ms'
        false_alarm_rate = 0.05
        sites.near = {{ features = ['near'], listens_to = ['far'] }}
        sites.far = {{ features = ['far'], decides = false }}"
    );
    let mut server =
        Process::start(gateway().arg("run").arg(folder.write("pipe.toml", deployment)));
    let recording = folder.write("pipe.csv", leaks());
    let _agents = ["near", "far"].map(|device| {
        let flags = ["run", "--broker", &url, "--deployment", "pipe", "--device", device];
        Process::start(agent().args(flags).arg("--play").arg(&recording))
    });
    let decisions = Client::connect(port, "fogline/pipe/decisions/leaks/near");
    let events = Client::connect(port, "fogline/pipe/events/leaks/near");
    decisions.json_until("a decision with every vote", |decision| decision["status"] == "ok");

    server.kill();
    let killed = slot(PERIOD_MS);
    let opened = events
        .json_until("an incident", |event| event["state"] == "open" && key_of(event) > killed);
    let cleared = events.next_json();
    assert!(key_of(&opened) % 200 < 30, "{opened}");
    assert!(cleared["state"] == "clear" && cleared["id"] == opened["id"], "{cleared}");
    let mut keys = BTreeSet::new();
    decisions.json_until("the decision that cleared it", |decision| {
        assert!(keys.insert(key_of(decision)), "{decision} came twice");
        key_of(decision) >= key_of(&cleared)
    });
    assert!(keys.contains(&key_of(&opened)));
}

#[test]
fn check_warns_that_the_embedded_broker_goes_down_with_the_gateway() {
    let folder = Scratch::default();
    let warns = |broker: &str| {
        let task = "[tasks.t]\nkind = 'peers'\nperiod = '1s'\nsites.a = { features = ['a'], listens_to = ['b'] }\nsites.b.features = ['b']";
        let deployment = folder.write("pipe.toml", format!("name = 'pipe'\n{broker}\n{task}"));
        let output = gateway().arg("check").arg(deployment).output().expect("a gateway");
        assert!(output.status.success());
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains("goes down")
    };
    assert!(warns("") && !warns("broker.url = 'mqtt://127.0.0.1:1883'"));
}

/// The shares of events detected and of quiet rows alarmed, by the deployment that comes with a recording.
fn on_road(name: &str, flags: &str) -> (f64, f64) {
    let deployment = real_data(&format!("../deployments/{name}.toml"));
    let report: Value = replay(&deployment, &real_data(&format!("{name}.csv.gz")), flags);
    (
        report["detected"].as_f64().expect("a share"),
        report["false_alarm_rate"].as_f64().expect("a rate"),
    )
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn most_freeway_collisions_are_detected_within_the_allowance_even_under_loss() {
    for (flags, least) in [("", 0.55), ("--loss 0.1", 0.5)] {
        let flags = format!("--label-delay 15 --skip 10080 {flags}");
        let (detected, false_alarms) = on_road("freeway", &flags);
        assert!(detected >= least && false_alarms <= 0.01, "{flags}: {detected} at {false_alarms}");
    }
}

#[test]
#[ignore = "needs FOGLINE_DATA"]
fn a_real_road_with_gaps_is_steered_near_the_allowance() {
    let (_, false_alarms) = on_road("i205", "--label-delay 15");
    assert!((0.002..=0.02).contains(&false_alarms), "{false_alarms}");
}
