//! A live line, whose stations see each part at different times.

use std::collections::BTreeSet;

use fogline_tests::Mosquitto;
use serde_json::json;

use crate::site::{LABELS, Site, key_of};

const PARTS: u64 = 2_000;
/// From the press to the oven, in parts.
const LAG: u64 = 5;

/// In no order, and too long for any float. Odd parts are bad.
fn id(part: u64) -> u64 {
    u64::MAX - 1 - part * 7 % PARTS
}

#[test]
fn parts_are_matched_by_their_ids_across_stations_and_labelled_by_them() {
    // Each part stands for two slots at a station.
    let row = |slot: u64| {
        let (pressed, baked) = (id(slot / 2 + LAG), id(slot / 2));
        format!("{pressed},{},{baked},{}\n", pressed % 2, baked % 2)
    };
    let recording =
        "press_id,force,oven_id,heat\n".to_owned() + &String::from_iter((0..2 * PARTS).map(row));
    let site = Site::with(|port| format!("url = 'mqtt://127.0.0.1:{port}'"), "", &recording);
    let deployment = format!(
        "name = 'office'
        broker.url = 'mqtt://127.0.0.1:{}'
        [tasks.occupancy]
        kind = 'fusion'
        classes = ['0', '1']
        period = '15ms'
        wait = '5s'
        id = 'press_id'
        id_at.oven = 'oven_id'
        sites.press.features = ['force']
        sites.oven.features = ['heat']",
        site.port
    );
    site.folder.write("office.toml", deployment);
    let _broker = Mosquitto::start(site.port);
    let (client, receipts) = (site.decisions(), site.receipts());
    let (_gateway, _agents) = (site.gateway(), ["press", "oven"].map(|it| site.agent(it)));
    let (ids, mut decided, mut streak) =
        (BTreeSet::from_iter((0..PARTS).map(id)), BTreeSet::new(), 0);
    client.json_until("parts that are decided right", |decision| {
        let key = key_of(decision);
        assert!(ids.contains(&key) && decided.insert(key), "{decision}");
        client.publish(LABELS, json!({ "key": key, "class": key % 2 }).to_string());
        if decision["status"] == "ok" {
            let is_right = decision["class"].as_str() == Some(&(key % 2).to_string());
            streak = if is_right { streak + 1 } else { 0 };
        }
        streak == 40
    });
    let receipt = receipts.next_json();
    assert!(receipt["outcome"] == "learned" && decided.contains(&key_of(&receipt)), "{receipt}");
}
