//! Order, acknowledgement and repair within one session.

use super::network::{FAR, Faults, LATENCY_US, NEAR, Network};
use crate::delivery::link::Delivery;
use crate::time::{Key, SECOND_US};

const ROUGH: Faults = Faults { loss: 0.2, duplication: 0.2, jitter_us: 5 * LATENCY_US };

/// Both ends send `count` numbers through the faults, which then stop for one last number.
fn exchange(network: &mut Network, faults: Faults, count: u64) {
    network.faults = faults;
    for number in 0..count {
        if number == count - 1 {
            network.settle();
            network.faults = Faults::default();
        }
        network.send(NEAR, number);
        network.send(FAR, number);
        network.run_for(2 * LATENCY_US);
    }
    network.settle();
}

#[test]
fn reliable_messages_arrive_in_order_and_once_whatever_the_faults() {
    let clean = Faults::default();
    let each_fault = [
        Faults { loss: 0.02, ..clean },
        Faults { loss: 0.5, ..clean },
        Faults { duplication: 0.5, ..clean },
        Faults { jitter_us: 20 * LATENCY_US, ..clean },
        ROUGH,
    ];
    for faults in each_fault {
        for seed in 0..20 {
            let mut network = Network::new(1 << 14, seed);
            exchange(&mut network, faults, 300);
            for end in &network.ends {
                assert_eq!(end.received, Vec::from_iter(0..300), "seed {seed}, {faults:?}");
                assert_eq!((end.link.counts().dropped, end.link.counts().skipped), (0, 0));
            }
        }
    }
}

#[test]
fn a_backlog_of_more_than_65535_messages_drains_through_loss() {
    let mut network = Network::roomy();
    network.faults.loss = 0.05;
    (0..70_000).for_each(|number| assert!(network.queue(NEAR, Delivery::Reliable, number)));
    network.settle();
    assert!(network.ends[FAR].received.iter().copied().eq(0..70_000));
}

#[test]
fn the_sequence_wraps_unnoticed() {
    for start in [u32::MAX - 100, u32::MAX / 2 - 100] {
        for seed in 0..10 {
            let mut network = Network::new(1 << 14, seed);
            network.ends.iter_mut().for_each(|end| end.link.number_from(start));
            exchange(&mut network, ROUGH, 300);
            for end in &network.ends {
                assert_eq!(end.received, Vec::from_iter(0..300), "seed {seed}");
                assert!(end.link.spooled() < 32);
            }
        }
    }
}

#[test]
fn a_clean_link_acknowledges_one_message_in_32() {
    let mut network = Network::roomy();
    for number in 0..3200 {
        network.send(NEAR, number);
        network.run_for(SECOND_US);
    }
    assert_eq!(network.ends.each_ref().map(|end| end.packets_sent), [3200, 100]);
    assert_eq!(network.ends[NEAR].link.spooled(), 0);
}

#[test]
fn traffic_both_ways_carries_every_acknowledgement() {
    let mut network = Network::roomy();
    exchange(&mut network, Faults::default(), 200);
    assert_eq!(network.ends.each_ref().map(|end| end.packets_sent), [200, 200]);
}

#[test]
fn messages_wait_until_they_are_due_and_then_share_an_envelope() {
    let mut network = Network::roomy();
    network.send(NEAR, 0);
    for number in 1..4 {
        let due = network.now.after(number * SECOND_US);
        network.ends[NEAR].link.send(due, Delivery::Reliable, Key(number), &number);
    }
    network.run_for(SECOND_US - 1);
    assert_eq!(network.ends[FAR].received, [0]);
    network.run_for(LATENCY_US + 1);
    assert_eq!(network.ends[FAR].received, [0, 1, 2, 3]);
    assert_eq!(network.ends[NEAR].packets_sent, 2);
}

#[test]
fn a_duplicate_is_counted_and_not_passed_on() {
    let mut network = Network::roomy();
    network.faults.duplication = 1.0;
    (0..5).for_each(|number| network.send(NEAR, number));
    network.settle();
    assert_eq!(network.ends[FAR].received, [0, 1, 2, 3, 4]);
    assert_eq!(network.ends[FAR].link.counts().duplicates, 5);
}

#[test]
fn a_latest_message_is_never_resent_but_reveals_a_lost_reliable_one() {
    let mut network = Network::roomy();
    network.losing(|network| {
        assert!(network.queue(NEAR, Delivery::Latest, 10));
        network.send(NEAR, 0);
    });
    assert!(network.queue(NEAR, Delivery::Latest, 11));
    network.settle();
    assert_eq!(network.ends[FAR].received, [11, 0]);
}

/// A network that has repaired the loss of number 0.
fn wary() -> Network {
    let mut network = Network::roomy();
    network.losing(|network| network.send(NEAR, 0));
    network.send(NEAR, 1);
    network.settle();
    network
}

#[test]
fn a_link_that_has_shown_loss_repairs_the_last_message_before_a_silence() {
    let mut network = wary();
    network.losing(|network| network.send(NEAR, 2));
    network.run_for(SECOND_US);
    assert_eq!(network.ends[FAR].received, [0, 1, 2]);
}

#[test]
fn an_outage_is_probed_ever_more_rarely_and_loses_nothing() {
    let mut network = wary();
    network.losing(|network| {
        (2..1000).for_each(|number| assert!(network.queue(NEAR, Delivery::Reliable, number)));
        network.run_for(100 * SECOND_US);
        network.ends[NEAR].packets_sent = 0;
        network.run_for(300 * SECOND_US);
    });
    assert_eq!(network.ends[NEAR].packets_sent, 10);
    network.settle();
    assert_eq!(network.ends[FAR].received, Vec::from_iter(0..1000));
}

#[test]
fn two_ends_that_each_have_a_gap_do_not_report_it_back_and_forth() {
    let send_both =
        |network: &mut Network, number| [NEAR, FAR].map(|end| network.send(end, number));
    let mut network = Network::roomy();
    network.losing(|network| _ = send_both(network, 0));
    send_both(&mut network, 1);
    network.run_for(LATENCY_US);
    // The reports arrive, and both repairs are lost.
    network.losing(|network| network.run_for(LATENCY_US));
    send_both(&mut network, 2);
    network.settle();
    for end in &network.ends {
        assert_eq!(end.received, [0, 1, 2]);
        assert!(end.packets_sent < 10, "{} packets", end.packets_sent);
    }
}
