//! Messages and subscriptions.

use super::broker::{Broker, Kind, MAX_PACKET_BYTES};
use super::client::{Client, Login, Message, Version};

on_every_broker!(
    a_message_reaches_both_versions_at_every_qos_with_its_user_properties,
    zigbee2mqtts_228_kb_and_ten_times_that_get_through,
    an_oversize_packet_or_a_wildcard_topic_ends_only_its_own_connection,
    a_subscription_to_sys_and_a_keep_alive_of_0_leave_the_connection_up,
    topics_and_ids_may_have_any_character_that_the_standard_allows,
    a_burst_arrives_whole_and_in_order,
);

fn a_message_reaches_both_versions_at_every_qos_with_its_user_properties(
    kind: Kind,
    version: Version,
) {
    let broker = Broker::start(kind);
    let [mut sender, mut old, mut new] =
        [version, Version::V311, Version::V5].map(|version| broker.client(version));
    old.subscribe("t/#", 2);
    new.subscribe("t/+", 2);
    for qos in 0..=2 {
        let plain = Message::new("t/a", "21.5", qos);
        let pairs = [("unit", "°C"), ("by", "b"), ("by", "a")];
        let properties = pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).to_vec();
        let whole = Message { properties, ..plain.clone() };
        assert_eq!(sender.publish(&whole), 0);
        assert_eq!(old.receive(), plain);
        assert_eq!(new.receive(), if version == Version::V5 { whole } else { plain });
    }
}

fn zigbee2mqtts_228_kb_and_ten_times_that_get_through(kind: Kind, version: Version) {
    let broker = Broker::start(kind);
    let (mut sender, mut early) = (broker.client(version), broker.client(version));
    early.subscribe("zigbee2mqtt/#", 1);
    for (bytes, qos) in [(228_000, 0), (2_280_000, 1)] {
        let payload = Vec::from_iter((0..bytes).map(|place| (place % 251) as u8));
        let message = Message::new("zigbee2mqtt/bridge/definitions", payload, qos);
        sender.publish(&message.clone().retained());
        assert!(early.receive() == message);
        let mut late = broker.client(version);
        late.subscribe("zigbee2mqtt/bridge/+", 1);
        assert!(late.receive() == message.retained());
    }
    sender.ping();
}

fn an_oversize_packet_or_a_wildcard_topic_ends_only_its_own_connection(
    kind: Kind,
    version: Version,
) {
    let broker = Broker::start(kind);
    let mut listener = broker.client(version);
    listener.subscribe("t/#", 0);
    for bad in [Message::new("t/a", vec![0; MAX_PACKET_BYTES], 0), Message::new("t/+", "x", 0)] {
        let mut sender = broker.client(version);
        // The broker may hang up before all of it is written.
        let _ = sender.start_publishing(&bad);
        sender.wait_until_closed();
    }
    let good = Message::new("t/b", "x", 0);
    listener.publish(&good);
    assert!(listener.receive() == good);
    if kind == Kind::Embedded {
        assert_eq!(broker.dropped("packet"), 2);
    }
}

fn a_subscription_to_sys_and_a_keep_alive_of_0_leave_the_connection_up(
    kind: Kind,
    version: Version,
) {
    let broker = Broker::start(kind);
    let mut client =
        Client::connect(broker.port(), &Login { keep_alive_s: 0, ..Login::new(version) });
    client.subscribe("$SYS/#", 0);
    client.subscribe("t", 0);
    // It stays silent for longer than a client with the shortest keep-alive may.
    Client::connect(broker.port(), &Login { keep_alive_s: 1, ..Login::new(version) })
        .wait_until_closed();
    broker.client(version).publish(&Message::new("t", "x", 1));
    let mut messages = std::iter::repeat_with(|| client.receive());
    let first_other = messages.find(|message| !message.topic.starts_with("$SYS/"));
    assert_eq!(first_other, Some(Message::new("t", "x", 0)));
}

fn topics_and_ids_may_have_any_character_that_the_standard_allows(kind: Kind, version: Version) {
    let broker = Broker::start(kind);
    for id in ["", "a/b+c#$é", &"long".repeat(100)] {
        let login = Login { id: id.to_owned(), ..Login::new(version) };
        let mut client = Client::connect(broker.port(), &login);
        for topic in ["é/x", "homie/lamp/$state", "/a//b c/"] {
            client.subscribe(topic, 0);
            client.publish(&Message::new(topic, id, 0));
            assert_eq!(client.receive(), Message::new(topic, id, 0));
        }
        client.disconnect();
    }
}

fn a_burst_arrives_whole_and_in_order(kind: Kind, version: Version) {
    let broker = Broker::start(kind);
    let (mut sender, mut listener) = (broker.client(version), broker.client(version));
    listener.subscribe("t", 1);
    for (count, qos) in [(20_000, 0), (2_000, 1)] {
        let messages = (0..count).map(|number| Message::new("t", number.to_string(), qos));
        messages.clone().for_each(|message| _ = sender.publish(&message));
        messages.for_each(|message| assert_eq!(listener.receive(), message));
    }
}
