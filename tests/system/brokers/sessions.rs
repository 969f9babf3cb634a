//! Last wills, and sessions that outlast their connections.

use super::broker::{Broker, Kind};
use super::client::{Client, Login, Message, Version};

on_every_broker!(
    a_reconnection_over_a_half_open_socket_publishes_the_will_before_anything_new,
    a_reconnection_that_resumes_its_session_publishes_no_will,
    a_lost_or_silent_client_leaves_its_will_and_one_that_disconnects_does_not,
    a_kept_session_gets_what_it_missed_at_qos_1,
);

fn state(text: &str) -> Message {
    Message::new("lamp/state", text, 1)
}

/// A broker, a client that watches the lamp, and the lamp's login.
fn start(kind: Kind, version: Version) -> (Broker, Client, Login) {
    let broker = Broker::start(kind);
    let mut watcher = broker.client(version);
    watcher.subscribe("lamp/#", 1);
    (broker, watcher, Login { will: Some(state("offline").retained()), ..Login::new(version) })
}

fn a_reconnection_over_a_half_open_socket_publishes_the_will_before_anything_new(
    kind: Kind,
    version: Version,
) {
    for kept_session in [false, true] {
        let (broker, mut watcher, lamp) = start(kind, version);
        let old = Login { keeps_session: kept_session, ..lamp.clone() };
        let half_open = Client::connect(broker.port(), &old);
        let mut again = Client::connect(broker.port(), &lamp);
        again.publish(&state("online").retained());
        assert_eq!([watcher.receive(), watcher.receive()], [state("offline"), state("online")]);
        half_open.wait_until_closed();
        watcher.subscribe("lamp/#", 1);
        assert_eq!(watcher.receive(), state("online").retained());
        drop(again);
        assert_eq!(watcher.receive(), state("offline"));
    }
}

fn a_reconnection_that_resumes_its_session_publishes_no_will(kind: Kind, version: Version) {
    let (broker, mut watcher, lamp) = start(kind, version);
    let lamp = Login { keeps_session: true, ..lamp };
    let half_open = Client::connect(broker.port(), &lamp);
    let mut again = Client::connect(broker.port(), &lamp);
    assert!(again.has_resumed);
    half_open.wait_until_closed();
    again.publish(&state("online"));
    assert_eq!(watcher.receive(), state("online"));
    drop(again);
    assert_eq!(watcher.receive(), state("offline"));
}

fn a_lost_or_silent_client_leaves_its_will_and_one_that_disconnects_does_not(
    kind: Kind,
    version: Version,
) {
    let (broker, mut watcher, lamp) = start(kind, version);
    let leaving = |will, keep_alive_s| {
        let login = Login { will: Some(state(will)), keep_alive_s, ..lamp.clone() };
        Client::connect(broker.port(), &login)
    };
    leaving("disconnected", 600).disconnect();
    drop(leaving("lost", 600));
    assert_eq!(watcher.receive(), state("lost"));
    let _silent = leaving("silent", 1);
    assert_eq!(watcher.receive(), state("silent"));
}

fn a_kept_session_gets_what_it_missed_at_qos_1(kind: Kind, version: Version) {
    let broker = Broker::start(kind);
    let login = Login { keeps_session: true, ..Login::new(version) };
    let mut client = Client::connect(broker.port(), &login);
    client.subscribe("t", 1);
    client.disconnect();
    let messages = (0..100).map(|number| Message::new("t", number.to_string(), 1));
    let mut sender = broker.client(version);
    messages.clone().for_each(|message| _ = sender.publish(&message));
    let mut client = Client::connect(broker.port(), &login);
    assert!(client.has_resumed);
    messages.for_each(|message| assert_eq!(client.receive(), message));
}
