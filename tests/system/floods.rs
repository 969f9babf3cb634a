//! Input that is too large, too deep or too much.

use fogline_tests::{Client, Mosquitto};

use crate::site::{LABELS, ONE_DEVICE, QUICK, Site, labels_learned};

const UP: &str = "f1/office/co2/u/0";
const DOWN: &str = "f1/office/co2/d/0";

/// A well-formed hello of a host.
fn hello(boot: u32) -> Vec<u8> {
    let number = |number: u32| [&[0x1a][..], &number.to_be_bytes()].concat();
    let capacity = [1 << 28, 1 << 16, 1 << 20, 1 << 20].map(number).concat();
    [&[0x87, 0][..], &number(boot), &[0, 1, 1, 0x84], &capacity, &[1]].concat()
}

#[test]
fn oversize_messages_are_refused_and_counted_without_a_reconnection_even_when_retained() {
    let site = Site::new(&format!("{QUICK}\n{ONE_DEVICE}"));
    let _broker = Mosquitto::start(site.port);
    let client = Client::connect(site.port, "marker");
    let wait_for_broker = || {
        client.publish("marker", "");
        client.next();
    };
    [UP, DOWN, LABELS].iter().for_each(|topic| client.retain(topic, vec![0x81; 1 << 20]));
    wait_for_broker();
    let (mut gateway, agent) = (site.gateway(), site.agent("co2"));
    site.whole_decisions(1);

    // The first is over many a client's usual limit, and must be read.
    for bytes in [11_000, 8 << 20] {
        [UP, DOWN].iter().for_each(|topic| client.publish(topic, vec![0x81; bytes]));
    }
    wait_for_broker();
    agent.wait_for_line("cannot read");
    agent.wait_for_line("over the limit of 131072 so_far=2");
    site.teach(10);
    gateway.stop();
    let summary = gateway.wait_for_line("Messages ignored");
    assert!(summary.contains(" 1 malformed, 3 oversize"), "{summary}");
    assert_eq!([gateway, agent].map(|process| process.count_lines("connected to")), [1, 1]);
}

#[test]
fn decisions_go_on_after_floods_of_garbage_hellos_and_labels() {
    let site = Site::new(&format!("{QUICK}\n{ONE_DEVICE}"));
    let _broker = Mosquitto::start(site.port);
    let (mut gateway, agent) = (site.gateway(), site.agent("co2"));
    let taught = site.teach(150);
    let (client, mut rng) = (Client::connect(site.port, "marker"), fastrand::Rng::with_seed(1));
    for round in 0..10_000 {
        let garbage: Vec<u8> = (0..rng.usize(..64)).map(|_| rng.u8(..)).collect();
        [UP, DOWN, LABELS].iter().for_each(|topic| client.publish(topic, garbage.clone()));
        client.publish(UP, hello(round));
        client.publish(&format!("f1/office/stranger-{round}/u/0"), hello(round));
        client.publish(LABELS, site.label_of(taught[round as usize % taught.len()]));
        // So that no one wait is for the whole flood.
        if round % 500 == 0 {
            client.publish("marker", "");
            client.next();
        }
    }
    let nested =
        format!(r#"{{"class":"1","key":1,"id":{}{}}}"#, "[".repeat(2_000), "]".repeat(2_000));
    client.publish(LABELS, nested);
    client.publish("marker", "");
    client.next();

    // Its receipt shows that the gateway has come to the end of the flood.
    site.expect_outcome([taught[0]], "duplicate");
    // The forged hellos took the device's session, which it has to get back.
    site.wait_for_fresh_readings();
    assert!(site.score() >= 90);
    site.teach(10);
    assert_eq!(labels_learned(&mut gateway), 160);
    let summary = gateway.wait_for_line("Messages ignored");
    for cause in ["malformed", "not of this deployment", "over a rate limit"] {
        assert!(summary.contains(cause), "{summary}");
    }
    for process in [gateway, agent] {
        assert!(process.count_lines("WARN") < 150, "the log was flooded too");
    }
}
