//! Retained messages.

use std::fs;

use fogline_tests::wait_for;

use super::broker::{Broker, Kind};
use super::client::{Client, Message, Version};

on_every_broker!(
    a_subscriber_gets_all_of_5000_at_qos_0_and_1_and_again_on_subscribing_again,
    they_survive_a_restart_and_the_deleted_stay_deleted,
);

/// Asserts that subscribing brings these messages, in any order, and no other.
#[track_caller]
pub fn assert_retained(client: &mut Client, filter: &str, qos: u8, expected: &[Message]) {
    client.subscribe(filter, qos);
    let mut received = Vec::from_iter(expected.iter().map(|_| client.receive()));
    let mut expected =
        Vec::from_iter(expected.iter().map(|it| Message { qos: it.qos.min(qos), ..it.clone() }));
    received.sort();
    expected.sort();
    assert!(received == expected);
    let end = Message::new(&filter.replace('#', "end"), "x", qos);
    client.publish(&end);
    assert!(client.receive() == end);
}

fn a_subscriber_gets_all_of_5000_at_qos_0_and_1_and_again_on_subscribing_again(
    kind: Kind,
    version: Version,
) {
    let broker = Broker::start(kind);
    let message = |number| Message::new(&format!("t/{number}/config"), [b'x'; 600], 1).retained();
    let (messages, mut sender) = (Vec::from_iter((0..5_000).map(message)), broker.client(version));
    messages.iter().for_each(|message| _ = sender.publish(message));
    for qos in [0, 1] {
        let mut client = broker.client(version);
        assert_retained(&mut client, "t/#", qos, &messages);
        assert_retained(&mut client, "t/#", qos, &messages);
    }
}

fn they_survive_a_restart_and_the_deleted_stay_deleted(kind: Kind, version: Version) {
    let mut broker = Broker::start(kind);
    let mut kept = Vec::from_iter((0..300).map(|number| {
        Message::new(&format!("t/{number}"), format!("\0{number}"), (number % 2) as u8).retained()
    }));
    if version == Version::V5 {
        kept[1].properties.push(("unit".to_owned(), "lx".to_owned()));
    }
    let mut changes = kept.clone();
    for _ in 0..2 {
        let mut sender = broker.client(version);
        changes.iter().for_each(|message| _ = sender.publish(message));
        sender.ping();
        broker.process().stop();
        broker.run();
        assert_retained(&mut broker.client(version), "t/#", 1, &kept);
        kept[0].payload = b"changed".to_vec();
        let deletion = Message { payload: Vec::new(), ..kept.pop().expect("a message") };
        changes = vec![kept[0].clone(), deletion];
    }
}

#[test]
fn the_embedded_broker_saves_them_while_it_runs_and_starts_despite_a_damaged_file() {
    let mut broker = Broker::start(Kind::Embedded);
    let (message, path) = (Message::new("t/a", "marker", 1).retained(), broker.retained_file());
    broker.client(Version::V5).publish(&message);
    let saved = wait_for("a save", || {
        fs::read(&path).ok().filter(|bytes| String::from_utf8_lossy(bytes).contains("marker"))
    });
    broker.process().kill();
    broker.run();
    assert_retained(&mut broker.client(Version::V5), "t/#", 1, &[message]);

    broker.process().kill();
    fs::write(&path, &saved[..saved.len() / 2]).unwrap();
    broker.run();
    assert!(broker.process().wait_for_line("retained.bin is damaged").contains("set aside"));
    assert_retained(&mut broker.client(Version::V5), "t/#", 1, &[]);
}
