//! Old messages that come again.

use fogline_tests::{Client, Mosquitto};

use crate::site::{LABELS, ONE_DEVICE, QUICK, Site, key_of, labels_learned};

#[test]
fn repeated_and_retained_messages_neither_train_nor_decide_again() {
    let site = Site::new(&format!("{QUICK}\n{ONE_DEVICE}"));
    let _broker = Mosquitto::start(site.port);
    let (tap, decisions) = (Client::connect(site.port, "f1/#"), site.decisions());
    let (mut gateway, _agent) = (site.gateway(), site.agent("co2"));
    let taught = site.teach(150);

    // The handshake and the readings, in both directions. The last on each topic stays.
    let heard: Vec<_> = (0..100).map(|_| tap.next()).collect();
    heard.into_iter().for_each(|(topic, payload)| decisions.retain(&topic, payload));
    taught.iter().for_each(|key| decisions.retain(LABELS, site.label_of(*key)));
    site.expect_outcome(taught.clone(), "duplicate");
    assert!(site.score() >= 90);
    assert_eq!(labels_learned(&mut gateway), 150);

    let receipts = site.receipts();
    let mut gateway = site.gateway();
    let retained = receipts.next_json();
    assert_eq!((key_of(&retained), &retained["outcome"]), (taught[149], &"duplicate".into()));
    let last = key_of(&site.whole_decisions(10)[9]);
    assert_eq!(labels_learned(&mut gateway), 150);
    assert!(gateway.wait_for_line("Messages ignored").contains(" 2 retained"));
    let mut keys = Vec::new();
    decisions.json_until("the last decision", |decision| {
        keys.push(key_of(decision));
        key_of(decision) == last
    });
    assert!(keys.is_sorted_by(|a, b| a < b), "a slot was decided twice");
}
