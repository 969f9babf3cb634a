//! What Home Assistant would hear of a live gateway.

use std::collections::BTreeMap;

use fogline_tests::{Client, Mosquitto, wait_for};
use serde_json::{Value, json};

use crate::site::{LABELS, ONE_DEVICE, QUICK, Site};

const CONFIGS: &str = "homeassistant/device/+/config";
const TASK: &str = "homeassistant/device/fogline_office_task_occupancy_occupancy/config";
const DEVICE: &str = "homeassistant/device/fogline_office_device_co2/config";

/// The class changes every 20 slots, and an alarm lasts.
fn site() -> Site {
    let rows = (0..40).map(|row| format!("{0},{0},{0},{0}\n", row / 20));
    Site::with(
        |port| format!("url = 'mqtt://127.0.0.1:{port}'"),
        &format!("{QUICK}\n{ONE_DEVICE}\nevents.hold = '1h'"),
        &("Temperature,Humidity,CO2,class\n".to_owned() + &String::from_iter(rows)),
    )
}

/// Labels decisions until a whole round of the recording is decided right.
#[track_caller]
fn teach(site: &Site) {
    let (client, mut streak) = (site.decisions(), 0);
    client.json_until("a trained model", |decision| {
        streak = if site.label(&client, decision) { streak + 1 } else { 0 };
        streak == 40
    });
}

#[track_caller]
fn next_configs(client: &Client) -> BTreeMap<String, Value> {
    let parse =
        |(topic, payload): (_, Vec<u8>)| (topic, serde_json::from_slice(&payload).expect("JSON"));
    [client.next(), client.next()].map(parse).into()
}

/// Subscribes to a topic that a configuration names.
fn follow(site: &Site, topic: &Value) -> Client {
    Client::connect(site.port, topic.as_str().expect("a topic"))
}

#[track_caller]
fn expect_word(client: &Client, word: &str) {
    wait_for(word, || (client.next().1 == word.as_bytes()).then_some(()));
}

#[test]
fn configurations_are_retained_and_sent_again_to_a_new_home_assistant_or_broker() {
    let site = site();
    let broker = Mosquitto::start(site.port);
    let _gateway = site.gateway();
    // This is announced last.
    expect_word(&Client::connect(site.port, "fogline/office/gateway"), "online");

    let late = Client::connect(site.port, CONFIGS);
    let configs = next_configs(&late);
    assert_eq!(Vec::from_iter(configs.keys()), [DEVICE, TASK]);
    late.publish("homeassistant/status", "online");
    assert_eq!(next_configs(&late), configs);

    drop(broker);
    let _broker = Mosquitto::start(site.port);
    expect_word(&follow(&site, &configs[TASK]["availability"][0]["topic"]), "online");
    assert_eq!(next_configs(&Client::connect(site.port, CONFIGS)), configs);
}

#[test]
fn entities_follow_the_decisions_the_device_and_the_gateway() {
    let site = site();
    let _broker = Mosquitto::start(site.port);
    let mut gateway = site.gateway();
    let configs = next_configs(&Client::connect(site.port, CONFIGS));
    let [state, presence] = [TASK, DEVICE].map(|it| follow(&site, &configs[it]["state_topic"]));
    assert_eq!(
        state.next_json(),
        json!({ "class": null, "confidence": null, "status": null, "alarm": false })
    );
    assert_eq!(presence.next().1, b"offline");

    let mut agent = site.agent("co2");
    expect_word(&presence, "online");
    teach(&site);
    for class in ["1", "0"] {
        let shown = state.json_until("a class", |it| it["class"] == class && it["alarm"] == true);
        let options = |entity: &str| configs[TASK]["components"][entity]["options"].as_array();
        assert!(["class", "status"].iter().all(|it| options(it).unwrap().contains(&shown[it])));
    }

    agent.kill();
    expect_word(&presence, "offline");
    let availability = follow(&site, &configs[TASK]["availability"][0]["topic"]);
    assert_eq!(availability.next().1, b"online");
    gateway.kill();
    assert_eq!(availability.next().1, b"offline");
    assert_eq!(follow(&site, &configs[DEVICE]["availability"][0]["topic"]).next().1, b"offline");
}

#[test]
fn an_event_that_was_raised_while_the_broker_was_away_still_arrives() {
    let site = site();
    let broker = Mosquitto::start(site.port);
    let events = || Client::connect(site.port, "fogline/office/events/#");
    let (before, gateway, _agent) = (events(), site.gateway(), site.agent("co2"));
    teach(&site);
    let opened = before.next_json();
    assert_eq!(opened["state"], "open");

    drop(broker);
    gateway.wait_for_line("no connection to");
    // No reading can come now, but an alarm also clears when its class stops being one.
    site.edit("events.hold = '1h'", "events.classes = ['0']");
    gateway.signal("HUP");
    gateway.wait_for_line("has cleared");
    // A broker keeps nothing for a client that has yet to subscribe.
    gateway.signal("STOP");
    let _broker = Mosquitto::start(site.port);
    let after = events();
    gateway.signal("CONT");
    let cleared = after.next_json();
    assert_eq!((&cleared["state"], &cleared["id"]), (&json!("clear"), &opened["id"]));
}

/// The topic that one of the task's entities names.
fn topic_of<'a>(config: &'a Value, entity: &str, key: &str) -> &'a str {
    config["components"][entity][key].as_str().expect("a topic")
}

#[test]
fn the_select_and_the_number_act_once_and_hold_over_a_power_cut() {
    let site = site();
    let _broker = Mosquitto::start(site.port);
    let mut gateway = site.gateway();
    let config = Client::connect(site.port, TASK).next_json();
    let [now, sensitivity] =
        ["now", "sensitivity"].map(|it| topic_of(&config, it, "command_topic"));
    let shown = Client::connect(site.port, topic_of(&config, "now", "state_topic"));
    assert_eq!(shown.next_json(), json!({ "now": "not labelled", "sensitivity": 50 }));

    // The broker sends the retained command again to the next gateway.
    let receipts = site.receipts();
    shown.retain(now, "0");
    assert_eq!(receipts.next_json()["outcome"], "pending");
    shown.publish(sensitivity, "70");
    shown.publish(now, "1");
    let [ended, begun] = [receipts.next_json(), receipts.next_json()];
    assert_eq!((&ended["outcome"], &ended["from"]), (&json!("withdrawn"), &begun["from"]));
    let chosen = json!({ "now": "1", "sensitivity": 70 });
    shown.json_until("the choices", |it| *it == chosen);

    gateway.kill();
    site.edit("events.hold = '1h'", "label_timeout = '1s'");
    let gateway = site.gateway();
    gateway.wait_for_line("it is retained");
    assert_eq!(shown.next_json(), chosen);

    // No device has joined, so only the gateway's timer can end it.
    shown.publish(now, "0");
    shown.json_until("the new class", |it| it["now"] == "0");
    shown.json_until("the time-out", |it| it["now"] == "not labelled");
}

#[test]
fn the_binary_sensor_follows_the_decision_and_the_button_corrects_it() {
    let site = site();
    let _broker = Mosquitto::start(site.port);
    let (_gateway, _agent) = (site.gateway(), site.agent("co2"));
    let config = Client::connect(site.port, TASK).next_json();
    let state = follow(&site, &config["state_topic"]);
    let untaught = state.json_until("a decision", |it| it["status"] == "warming-up");
    assert_eq!(untaught.get("on"), None);

    teach(&site);
    for (class, on) in [("1", true), ("0", false)] {
        let shown = state.json_until("a class", |it| it["class"] == class && it["status"] == "ok");
        assert_eq!(shown["on"], on);
    }
    state.json_until("a reason", |it| it["because"][0].is_string());

    let (decisions, receipts) = (site.decisions(), site.receipts());
    let first = decisions.next_json();
    decisions.publish(topic_of(&config, "wrong", "command_topic"), "PRESS");
    let mut receipt = receipts.json_until("its receipt", |it| it["id"] == "wrong");
    assert_eq!(receipt["outcome"], "learned");
    let later = std::iter::repeat_with(|| decisions.next_json());
    let last = later.take_while(|it| it["time"] != receipt["to"]).last().unwrap_or(first);
    assert!(last["class"].is_string() && last["class"] != receipt["class"], "{last} {receipt}");

    let learned = receipt["records"]["learned"].clone();
    receipt["action"] = "withdraw".into();
    receipts.publish(LABELS, receipt.to_string());
    assert_eq!(receipts.next_json()["records"], json!({ "withdrawn": learned }));
}
