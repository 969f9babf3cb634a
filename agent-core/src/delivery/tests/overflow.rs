//! What gives way when a queue is full, and how that is counted.

use minicbor::bytes::ByteArray;

use super::network::{ENTRY_BYTES, FAR, Faults, LATENCY_US, NEAR, Network, PACKET_BYTES};
use crate::delivery::link::Delivery::{Bulk, Latest, Reliable};
use crate::time::Key;

fn holding_four() -> Network {
    Network::new(4 * ENTRY_BYTES, 0)
}

#[test]
fn a_full_spool_drops_its_oldest_and_both_ends_count_them() {
    let mut network = holding_four();
    (0..7).for_each(|number| assert!(network.queue(NEAR, Reliable, number)));
    network.settle();
    assert_eq!(network.ends[FAR].received, [3, 4, 5, 6]);
    assert_eq!(network.ends[NEAR].link.counts().dropped, 3);
    assert_eq!(network.ends[FAR].link.counts().skipped, 3);
}

#[test]
fn a_full_queue_refuses_bulk_and_latest_messages_and_keeps_what_it_has() {
    for delivery in [Bulk, Latest] {
        let mut network = holding_four();
        let taken = [0, 1, 2, 3, 4].map(|number| network.queue(NEAR, delivery, number));
        assert_eq!(taken, [true, true, true, true, false]);
        network.settle();
        assert_eq!(network.ends[FAR].received, [0, 1, 2, 3]);
        assert_eq!(network.ends[NEAR].link.counts().dropped, 1);
    }
}

#[test]
fn a_message_longer_than_a_packet_or_the_spool_pushes_nothing_out() {
    let oversize = ByteArray::from([0; PACKET_BYTES]);
    let (mut roomy, mut small) = (Network::roomy(), holding_four());
    small.ends[NEAR].link.set_packet_bytes(4 * PACKET_BYTES);
    for network in [&mut roomy, &mut small] {
        network.queue(NEAR, Reliable, 0);
        let link = &mut network.ends[NEAR].link;
        assert!(!link.send(network.now, Reliable, Key(1), &oversize));
        assert_eq!((link.spooled(), link.counts().dropped), (1, 1));
    }
}

#[test]
fn a_message_that_the_packets_have_shrunk_below_does_not_block_the_rest() {
    let mut network = Network::roomy();
    let link = &mut network.ends[NEAR].link;
    assert!(link.send(network.now, Reliable, Key(0), &ByteArray::from([0; 100])));
    link.set_packet_bytes(64);
    network.send(NEAR, 1);
    network.settle();
    assert_eq!(network.ends[FAR].received, [1]);
    assert_eq!(network.ends[NEAR].link.counts().dropped, 1);
}

#[test]
fn a_small_spool_asks_for_acknowledgements_before_it_fills() {
    let mut network = holding_four();
    for number in 0..100 {
        network.send(NEAR, number);
        network.settle();
    }
    assert_eq!(network.ends[FAR].received, Vec::from_iter(0..100));
    assert_eq!(network.ends[NEAR].link.counts().dropped, 0);
}

#[test]
fn under_overflow_and_faults_every_message_is_received_or_counted_as_skipped() {
    for seed in 0..50 {
        let mut network = Network::new(8 * ENTRY_BYTES, seed);
        network.faults = Faults { loss: 0.3, duplication: 0.2, jitter_us: 5 * LATENCY_US };
        for number in 0..300 {
            network.send(NEAR, number);
            network.run_for(LATENCY_US);
        }
        network.faults = Faults::default();
        network.send(NEAR, 300);
        network.settle();
        let [near, far] = &network.ends;
        let skipped = far.link.counts().skipped;
        assert!(far.received.is_sorted_by(|a, b| a < b), "seed {seed}");
        assert_eq!(far.received.len() + skipped as usize, 301, "seed {seed}");
        assert!((1..=near.link.counts().dropped).contains(&skipped), "seed {seed}");
    }
}
