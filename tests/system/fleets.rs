//! A live fleet, whose rooms are all behind one agent.

use fogline_tests::{Client, Mosquitto};
use serde_json::{Value, json};

use crate::site::{LABELS, ROWS, Site, key_of};

const ROOMS: [&str; 3] = ["attic", "hall", "lab"];

/// No two rooms are busy at the same times.
fn class(room: &str, key: u64) -> u64 {
    let spell = 2 + ROOMS.iter().take_while(|other| **other != room).count() as u64;
    key % ROWS as u64 / spell % 2
}

fn is_trained(decision: &Value, room: &str) -> bool {
    decision["by"] == room
        && decision["status"] == "ok"
        && decision["class"].as_str() == Some(&class(room, key_of(decision)).to_string())
}

#[track_caller]
fn expect_a_streak(client: &Client, room: &str) {
    let mut streak = 0;
    client.json_until("a room that is decided right", |decision| {
        if decision["by"] == room {
            streak = if is_trained(decision, room) { streak + 1 } else { 0 };
        }
        streak == 40
    });
}

#[test]
fn one_rooms_labels_train_the_fleet_and_a_room_added_by_sighup_starts_trained() {
    let row = |key| ROOMS.map(|room| (400 + 500 * class(room, key)).to_string()).join(",") + "\n";
    let recording =
        "attic/co2,hall/co2,lab/co2\n".to_owned() + &String::from_iter((0..ROWS as u64).map(row));
    let site = Site::with(|port| format!("url = 'mqtt://127.0.0.1:{port}'"), "", &recording);
    let deployment = format!(
        "name = 'office'
        broker.url = 'mqtt://127.0.0.1:{}'
        [tasks.occupancy]
        kind = 'fusion'
        classes = ['0', '1']
        period = '20ms'
        wait = '1s'
        each = ['lab', 'hall']
        share_model = true
        sites.air = {{ features = ['{{each}}/co2'], device = 'bridge' }}",
        site.port
    );
    site.folder.write("office.toml", deployment);
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, _agent) = (site.gateway(), site.agent("bridge"));
    let client = Client::connect(site.port, "fogline/office/decisions/occupancy");
    let label = |key| json!({ "by": "lab", "key": key, "class": class("lab", key) }).to_string();
    let receipts = site.receipts();
    client.json_until("a warm fleet", |decision| {
        if decision["by"] == "lab" {
            client.publish(LABELS, label(key_of(decision)));
        }
        is_trained(decision, "hall")
    });
    let learned = receipts.json_until("a receipt", |receipt| receipt["outcome"] == "learned");
    assert_eq!(learned["by"], "lab");
    expect_a_streak(&client, "hall");

    site.edit("['lab', 'hall']", "['lab', 'attic']");
    gateway.signal("HUP");
    let said = gateway.wait_for_line("its definition has changed");
    assert!(said.contains("all that it learned is kept"), "{said}");
    expect_a_streak(&client, "attic");

    gateway.kill();
    let _gateway = site.gateway();
    let (client, receipts) = (site.decisions(), site.receipts());
    expect_a_streak(&client, "attic");
    client.publish(LABELS, label(key_of(&learned)));
    assert_eq!(receipts.next_json()["outcome"], "duplicate");
}
