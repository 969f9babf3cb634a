//! Several gateways, and a broker of several nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::time::{Duration, Instant};

use fogline_tests::{Client, Mosquitto, NatsCluster, Process, free_port, wait_for};
use serde_json::{Value, json};

use crate::all_kinds::{AllKinds, DEVICES, PERIOD_MS};
use crate::site::{key_of, slot};

const GATEWAYS: &str = "gateways.north.tasks = ['use']\ngateways.south.tasks = ['leaks', 'watch']";
/// For each gateway, a task that takes labels, and who decides in it.
const LABELLED: [(&str, &str); 2] = [("use", "use"), ("leaks", "near")];

fn gateway(setup: &AllKinds, name: &str) -> Process {
    setup.gateway(&format!("--gateway {name} --state-dir {name}"))
}

fn agent(setup: &AllKinds, device: &str, urls: &str) -> Process {
    let flags = format!("--broker {urls} --deployment works --device {device}");
    Process::start(&mut setup.agent_command(&flags))
}

/// Somebody who labels every decision that was made with every site, and notes the receipts.
struct Operator {
    client: Client,
    /// By task, the latest key that was decided well.
    decided: BTreeMap<String, u64>,
    acknowledged: BTreeSet<(String, u64)>,
}

impl Operator {
    fn new(port: u16) -> Self {
        let client = Client::connect(port, "fogline/works/#");
        Self { client, decided: BTreeMap::new(), acknowledged: BTreeSet::new() }
    }

    fn work_until(&mut self, what: &str, is_met: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_met(self) {
            assert!(
                start.elapsed().as_secs() < 90,
                "gave up waiting for {what}: {:?}",
                self.decided
            );
            let (topic, payload) = self.client.next();
            let message: Value = serde_json::from_slice(&payload).unwrap_or_default();
            match Vec::from_iter(topic.split('/'))[2..] {
                ["decisions", "watch"] if message["outcome"] == "passed" => {
                    self.decided.insert("watch".to_owned(), key_of(&message) / (PERIOD_MS * 1_000));
                }
                ["decisions", "use"] if message["missing"].is_null() => self.note("use", &message),
                ["decisions", "leaks", "near"] if message["status"] == "ok" => {
                    self.note("leaks", &message)
                }
                ["receipts", task]
                    if ["learned", "pending"].iter().any(|it| message["outcome"] == *it) =>
                {
                    self.acknowledged.insert((task.to_owned(), key_of(&message)));
                }
                _ => {}
            }
        }
    }

    fn note(&mut self, task: &str, decision: &Value) {
        self.decided.insert(task.to_owned(), key_of(decision));
        send_label(&self.client, task, key_of(decision), "first");
    }

    /// Works until every task has decided, and both gateways have acknowledged, something later than now.
    fn see_all_go_on(&mut self) {
        let now = slot(PERIOD_MS);
        self.work_until("decisions of every task", |it| {
            it.decided.values().filter(|key| **key > now).count() == 3
        });
        self.work_until("receipts of both gateways", |it| {
            let later =
                |task| it.acknowledged.iter().filter(|(of, key)| of == task && *key > now).count();
            LABELLED.iter().all(|(task, _)| later(task) >= 20)
        });
    }
}

fn send_label(client: &Client, task: &str, key: u64, id: &str) {
    let (_, by) = LABELLED.iter().find(|(it, _)| *it == task).expect("a labelled task");
    let class = if task == "use" { key % 2 } else { 0 };
    let label = json!({ "id": id, "key": key, "by": by, "class": class });
    client.publish(&format!("fogline/works/labels/{task}"), label.to_string());
}

/// The node that a process is connected to.
fn node_of(process: &Process, cluster: &NatsCluster) -> usize {
    let output = process.output();
    let last = output.lines().rfind(|line| line.contains("connected to")).expect("a connection");
    cluster.urls(0).iter().position(|url| last.ends_with(url)).expect("a node")
}

#[test]
fn two_gateways_go_on_deciding_when_a_node_is_killed_and_lose_no_acknowledged_label() {
    let mut cluster = NatsCluster::start();
    let setup = AllKinds::new(&format!("broker.url = {:?}\n{GATEWAYS}", cluster.urls(0)));
    let mut gateways = ["north", "south"].map(|name| gateway(&setup, name));
    gateways.iter().for_each(|gateway| _ = gateway.wait_for_line("connected to"));
    // It takes one gateway and one device with it, while the others stay where they are.
    let victim = node_of(&gateways[0], &cluster);
    let _agents = [("near", victim), ("far", victim + 1)]
        .map(|(device, first)| agent(&setup, device, &cluster.urls(first).join(",")));
    let spared_port = cluster.ports[(victim + 2) % 3];
    let mut operator = Operator::new(spared_port);
    operator.see_all_go_on();

    cluster.nodes[victim].kill();
    let (killed_at, killed_in) = (Instant::now(), slot(PERIOD_MS));
    operator.work_until("decisions", |it| it.decided.values().all(|key| *key > killed_in));
    let pause = killed_at.elapsed();
    operator.see_all_go_on();
    assert_ne!(node_of(&gateways[0], &cluster), victim);

    // Only what is on their disks can tell them that they have had these labels.
    for gateway in &mut gateways {
        gateway.kill();
        let output = gateway.output();
        assert!(!output.contains("ignored") && !output.contains("ERROR"), "{output}");
    }
    let _gateways = ["north", "south"].map(|name| gateway(&setup, name));
    let (receipts, mut unconfirmed) =
        (Client::connect(spared_port, "fogline/works/receipts/#"), operator.acknowledged);
    let count = unconfirmed.len();
    wait_for("every label to be confirmed", || {
        unconfirmed.iter().for_each(|(task, key)| send_label(&receipts, task, *key, "again"));
        while let Some(receipt) = receipts.json_within(Duration::from_secs(1)) {
            if receipt["id"] == "again" {
                assert_eq!(receipt["outcome"], "duplicate", "{receipt}");
                let task = if receipt["by"] == "near" { "leaks" } else { "use" };
                unconfirmed.remove(&(task.to_owned(), key_of(&receipt)));
            }
        }
        unconfirmed.is_empty().then_some(())
    });
    let _ = writeln!(
        std::io::stderr(),
        "every task decided again after {pause:.1?}; {count} labels kept"
    );
}

#[test]
fn two_gateways_that_claim_one_task_name_each_other_and_only_the_first_runs_it() {
    let port = free_port();
    let (_broker, url) = (Mosquitto::start(port), format!("mqtt://127.0.0.1:{port}"));
    let setup = AllKinds::new(&format!("broker.url = '{url}'\n{GATEWAYS}"));
    let moved = "gateways.north.tasks = ['leaks']\ngateways.south.tasks = ['use', 'watch']";
    let elsewhere = AllKinds::new(&format!("broker.url = '{url}'\n{moved}"));
    let (north, _agents) = (gateway(&setup, "north"), DEVICES.map(|it| agent(&setup, it, &url)));
    let decisions = || Client::connect(port, "fogline/works/decisions/use");
    let expect_each_once = || {
        let (client, mut keys) = (decisions(), BTreeSet::new());
        client.json_until("30 whole decisions", |decision| {
            assert!(keys.insert(key_of(decision)), "{decision} came twice");
            keys.len() > 30 && decision["missing"].is_null()
        });
    };
    decisions().next();

    let south = gateway(&elsewhere, "south");
    for (gateway, other, id) in [(&north, "south", south.id()), (&south, "north", north.id())] {
        let line = gateway.wait_for_line(r#"two gateways claim "use""#);
        assert!(
            line.contains(&format!("{other:?} on host")) && line.contains(&format!("process {id}")),
            "{line}"
        );
    }
    south.wait_for_line("stopped. What it learned stays in the store");
    expect_each_once();
    Client::connect(port, "fogline/works/decisions/watch").next();

    std::fs::copy(&elsewhere.deployment, &setup.deployment).unwrap();
    north.signal("HUP");
    south.wait_for_line("has given the task up");
    north.wait_for_line("reloaded");
    expect_each_once();
    // Home Assistant has not lost the task on its way.
    let config = Client::connect(port, "homeassistant/device/fogline_works_task_use_use/config");
    config.json_until("its new gateway", |it| {
        it["availability"][0]["topic"] == "fogline/works/gateways/south"
    });
}

#[test]
fn home_assistant_hears_of_a_shared_device_once_and_of_each_gateway_by_itself() {
    let port = free_port();
    let _broker = Mosquitto::start(port);
    let setup = AllKinds::new(&format!("broker.url = 'mqtt://127.0.0.1:{port}'\n{GATEWAYS}"));
    let (news, mut configs) = (Client::connect(port, "#"), BTreeMap::new());
    let _north = gateway(&setup, "north");
    let mut south = Process::start(setup.command("run", "").env("FOGLINE_GATEWAY", "south"));
    let mut awaited =
        BTreeSet::from(["north", "south"].map(|it| format!("fogline/works/gateways/{it}")));
    while !awaited.is_empty() {
        let (topic, payload) = news.next();
        awaited.remove(&topic);
        if let Some(id) = topic.strip_prefix("homeassistant/device/fogline_works_") {
            let config: Value = serde_json::from_slice(&payload).unwrap();
            let owner = config["availability"][0]["topic"]
                .as_str()
                .unwrap()
                .replace("fogline/works/gateways/", "");
            assert_eq!(configs.insert(id.replace("/config", ""), owner), None, "{id} came twice");
        }
    }
    let expected = json!({
        "device_far": "north", "device_near": "north", "task_use_use": "north",
        "task_leaks_near": "south", "task_watch_near": "south",
    });
    assert_eq!(json!(configs), expected);

    south.kill();
    let will = ("fogline/works/gateways/south".to_owned(), b"offline".to_vec());
    wait_for("its will", || (news.next() == will).then_some(()));
    // The will of an earlier connection may come after a gateway has moved to another node.
    let presence = Client::connect(port, "fogline/works/gateways/north");
    presence.retain("fogline/works/gateways/north", "offline");
    assert_eq!([(); 3].map(|()| presence.next().1), [&b"online"[..], b"offline", b"online"]);
}

#[test]
fn a_node_that_falls_silent_is_left_for_the_next() {
    let ports = [free_port(), free_port()];
    let (nodes, urls) =
        (ports.map(Mosquitto::start), ports.map(|it| format!("mqtt://127.0.0.1:{it}")));
    let setup = AllKinds::new("");
    let near = agent(&setup, "near", &urls.join(","));
    near.wait_for_line(&format!("connected to {}", urls[0]));
    nodes[0].process.signal("STOP");
    near.wait_for_line("it has stopped answering pings");
    near.wait_for_line(&format!("connected to {}", urls[1]));
}
