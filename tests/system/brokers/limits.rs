//! Each bound of the embedded broker has its rule, and what it drops is counted.

use fogline_tests::wait_for;

use super::broker::{Broker, Kind};
use super::client::{Client, Login, Message, Version};
use super::retained::assert_retained;

const MIB: usize = 1 << 20;

/// Runs a claim in each version, on a broker of its own.
fn in_both_versions(claim: impl Fn(Broker, Version)) {
    for version in [Version::V311, Version::V5] {
        claim(Broker::start(Kind::Embedded), version);
    }
}

/// A message of 1 MiB, whose every byte is its number.
fn large(topic: &str, number: u8, qos: u8) -> Message {
    Message::new(topic, vec![number; MIB], qos)
}

fn peak_memory_mib(broker: &mut Broker) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", broker.process().id()));
    let status = status.expect("a process");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    peak.and_then(|kib| kib.trim().parse::<usize>().ok()).expect("a peak") >> 10
}

#[test]
fn a_stalled_subscriber_costs_bounded_memory_and_each_message_is_delivered_or_counted() {
    const SENT: u8 = 200;
    for qos in [0, 1] {
        in_both_versions(|mut broker, version| {
            let before_mib = peak_memory_mib(&mut broker);
            let [mut stalled, mut sender] = [(); 2].map(|()| broker.client(version));
            stalled.subscribe("t", qos);
            sender.subscribe("t", qos);
            for number in 0..SENT {
                sender.publish(&large("t", number, qos));
                assert!(sender.receive() == large("t", number, qos));
            }
            assert!(peak_memory_mib(&mut broker) < before_mib + 130);
            broker.process().wait_for_line("the embedded broker dropped");
            sender.ping();
            let kept = usize::from(SENT) - broker.dropped("backlog");
            let numbers = Vec::from_iter((0..kept).map(|_| stalled.receive().payload[0]));
            // At QoS 0 the newest are dropped, and at QoS 1 the oldest that are not yet sent.
            assert!(numbers.is_sorted() && (numbers[kept - 1] == SENT - 1) == (qos == 1));
            sender.publish(&Message::new("t", "end", qos));
            assert!(stalled.receive().payload == b"end");
        });
    }
}

#[test]
fn without_room_a_new_topic_is_delivered_and_not_retained_and_the_old_ones_still_change() {
    in_both_versions(|mut broker, version| {
        let (mut sender, mut listener) = (broker.client(version), broker.client(version));
        listener.subscribe("t/#", 1);
        let mut messages = Vec::from_iter((0..15).map(|it| large(&format!("t/{it}"), it, 1)));
        for message in &mut messages {
            sender.publish(&message.clone().retained());
            assert!(listener.receive() == *message);
            message.retain = true;
        }
        assert_eq!(broker.dropped("not-retained"), 4);
        broker.process().wait_for_line(r#"has no room to retain "t/11""#);
        drop(listener);
        sender.publish(&Message::new("t/0", "", 1).retained());
        sender.publish(&messages[11]);
        messages[1].payload = vec![1; 3 * MIB];
        sender.publish(&messages[1]);
        assert_retained(&mut broker.client(version), "t/#", 0, &messages[1..12]);

        // Each of these filters would have all 13 MiB copied.
        let mut greedy = broker.client(version);
        assert_eq!(greedy.try_subscribe(&["t/#"; 100], 0), [0; 100]);
        assert_eq!(broker.dropped("backlog"), 99 * 11);
    });
}

#[test]
fn a_subscription_that_is_shared_too_long_or_one_too_many_is_refused() {
    in_both_versions(|broker, version| {
        let mut client = broker.client(version);
        let codes = client.try_subscribe(&["$share/group/t", &"t".repeat(1_025), "t"], 0);
        assert!(codes[0] >= 0x80 && codes[1] >= 0x80 && codes[2] == 0);
        assert_eq!(broker.dropped("subscription"), 2);
    });
    let broker = Broker::start(Kind::Embedded);
    let filters = Vec::from_iter((0..10_001).map(|number| format!("t/{number}")));
    let codes = broker.client(Version::V5).try_subscribe(&filters, 0);
    assert_eq!(codes.iter().position(|code| *code != 0), Some(10_000));
    assert_eq!(broker.dropped("subscription"), 1);
}

#[test]
fn a_client_with_more_than_100_unreleased_messages_is_disconnected() {
    in_both_versions(|broker, version| {
        let mut client = broker.client(version);
        for id in 1..=100 {
            client.publish_unreleased("t", id);
            client.wait_for_pubrec();
        }
        client.publish_unreleased("t", 101);
        client.wait_until_closed();
        assert_eq!(broker.dropped("packet"), 1);
    });
}

#[test]
fn past_1000_clients_that_are_away_the_oldest_session_ends() {
    in_both_versions(|broker, version| {
        let login = |_| Login { keeps_session: true, ..Login::new(version) };
        let logins = Vec::from_iter((0..1_002).map(login));
        logins.iter().for_each(|login| Client::connect(broker.port(), login).disconnect());
        assert_eq!(broker.dropped("session"), 2);
        let clients = [0, 1, 2, 1_001].map(|place| Client::connect(broker.port(), &logins[place]));
        assert_eq!(clients.map(|client| client.has_resumed), [false, false, true, true]);
    });
}

#[test]
fn when_all_queues_together_are_too_large_the_largest_is_emptied() {
    let (broker, version) = (Broker::start(Kind::Embedded), Version::V5);
    let mut sender = broker.client(version);
    let logins = [("a", 21), ("b", 20), ("c", 20), ("d", 10)].map(|(topic, messages)| {
        let login = Login { keeps_session: true, ..Login::new(version) };
        let mut client = Client::connect(broker.port(), &login);
        client.subscribe(topic, 1);
        client.disconnect();
        (0..messages).for_each(|number| _ = sender.publish(&large(topic, number, 1)));
        login
    });
    wait_for("a queue to be emptied", || (broker.dropped("backlog") == 21).then_some(()));
    sender.publish(&Message::new("a", "later", 1));
    assert!(Client::connect(broker.port(), &logins[0]).receive().payload == b"later");
    assert!(Client::connect(broker.port(), &logins[1]).receive() == large("b", 0, 1));
}
