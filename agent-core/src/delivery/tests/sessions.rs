//! What outlives a session, and what does not.

use super::network::{FAR, NEAR, Network};
use crate::delivery::link::Delivery::{Latest, Reliable};
use crate::snapshot::copy_by_snapshot;

#[test]
fn a_new_session_resends_only_what_was_not_acknowledged() {
    let mut network = Network::roomy();
    for (from, number) in [(NEAR, 0), (FAR, 20), (NEAR, 1)] {
        network.send(from, number);
        network.settle();
    }
    network.losing(|network| network.send(NEAR, 2));
    network.open(2);
    network.settle();
    assert_eq!(network.ends[FAR].received, [0, 1, 1, 2]);
}

#[test]
fn a_closed_link_spools_reliable_messages_and_drops_latest_ones() {
    let mut network = Network::roomy();
    assert!(network.queue(NEAR, Latest, 10));
    network.ends[NEAR].link.close();
    assert!(!network.queue(NEAR, Latest, 11));
    assert!(network.queue(NEAR, Reliable, 0));
    network.settle();
    assert_eq!(network.ends[NEAR].packets_sent, 0);
    network.open(2);
    network.settle();
    assert_eq!(network.ends[FAR].received, [0]);
    assert_eq!(network.ends[NEAR].link.counts().dropped, 2);
}

#[test]
fn an_envelope_of_an_earlier_session_neither_delivers_nor_acknowledges() {
    let mut network = Network::roomy();
    network.send(NEAR, 0);
    network.settle();
    network.send(FAR, 20);
    network.losing(|network| network.open(2));
    network.run_for(50_000);
    assert_eq!(network.ends[NEAR].received, []);
    assert_eq!(network.ends[NEAR].link.spooled(), 1);
    // What the new session began with was lost too, and is repaired without being prompted.
    network.settle();
    assert_eq!(
        (&network.ends[NEAR].received[..], network.ends[NEAR].link.spooled()),
        (&[20][..], 0)
    );
}

#[test]
fn a_restored_link_sends_its_spool_and_keeps_its_counts() {
    let mut before = Network::roomy();
    (0..3).for_each(|number| before.send(NEAR, number));
    before.ends[NEAR].link.close();
    before.queue(NEAR, Latest, 10);

    let mut after = Network::roomy();
    copy_by_snapshot(&before.ends[NEAR].link, &mut after.ends[NEAR].link).unwrap();
    after.open(2);
    after.settle();
    assert_eq!(after.ends[FAR].received, [0, 1, 2]);
    assert_eq!(after.ends[NEAR].link.counts().dropped, 1);
}

#[test]
fn what_has_arrived_flows_on_but_is_kept_until_it_is_stored() {
    let mut network = Network::new(1 << 16, 1);
    network.ends[FAR].link.await_storage();
    let send = |network: &mut Network, numbers: std::ops::Range<u64>| {
        for number in numbers {
            network.send(NEAR, number);
            network.settle();
        }
    };
    send(&mut network, 0..600);
    assert_eq!((network.ends[FAR].received.len(), network.ends[NEAR].packets_sent), (600, 600));
    assert_eq!(network.ends[NEAR].link.spooled(), 600);

    network.ends[FAR].link.handle_storing();
    send(&mut network, 600..610);
    network.ends[FAR].link.handle_stored();
    send(&mut network, 610..611);
    network.ends[FAR].received.clear();
    network.open(2);
    network.settle();
    assert_eq!(network.ends[FAR].received, Vec::from_iter(600..611));
}
