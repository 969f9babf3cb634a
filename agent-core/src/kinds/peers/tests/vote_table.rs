//! Votes from device to device.

use crate::kinds::peers::PeerVote;
use crate::kinds::peers::role::VoteOrigin;
use crate::kinds::peers::vote_table::VoteTable;
use crate::storage::Heap;
use crate::time::{Key, Schedule};
use crate::wire::List;

const SCHEDULE: Schedule =
    Schedule { period_us: 1, wait_us: 1, heartbeat_slots: 10, sync_slots: 1, batch_us: 0 };

/// Four devices in a line, where the first votes and each passes that on. Returns what each holds in each slot.
fn line(
    vote: impl Fn(u64) -> Option<PeerVote>,
    is_lost: impl Fn(u64, usize) -> bool,
    slots: u64,
) -> (Vec<[Option<PeerVote>; 4]>, usize) {
    let mut vote_tables = [(); 4].map(|()| {
        VoteTable::new(&mut Heap, List::of(&[VoteOrigin { id: 7, is_passed_on: true }]), &SCHEDULE)
    });
    let mut packets = 0;
    let run = |slot: u64| {
        let key = Key(100 + slot);
        vote(slot).into_iter().for_each(|vote| vote_tables[0].cast(0, key, vote, false));
        let sent = vote_tables.each_mut().map(|vote_table| {
            let mut packet = [0; 7];
            let len = vote_table.write_due(key, &mut packet);
            packet[..len].to_vec()
        });
        packets += usize::from(!sent[0].is_empty());
        (1..4)
            .filter(|&hop| !is_lost(slot, hop))
            .for_each(|hop| assert!(vote_tables[hop].receive(&sent[hop - 1], key, key)));
        vote_tables.each_ref().map(|vote_table| vote_table.vote(0, key))
    };
    let held = (0..slots).map(run).collect();
    (held, packets)
}

fn first_heard(held: &[[Option<PeerVote>; 4]], vote: Option<PeerVote>) -> [Option<usize>; 4] {
    [0, 1, 2, 3].map(|device| (5..held.len()).find(|&slot| held[slot][device] == vote))
}

#[test]
fn a_vote_from_d_hops_away_is_d_minus_1_slots_old() {
    let (held, _) = line(|slot| Some(if slot < 20 { -1 } else { 1 }), |_, _| false, 30);
    assert_eq!(first_heard(&held, Some(1)), [20, 20, 21, 22].map(Some));
}

#[test]
fn a_lost_change_is_repaired_a_slot_later_and_two_lost_at_the_heartbeat() {
    let vote = |slot| Some(if slot < 20 { -1 } else { 1 });
    assert_eq!(
        first_heard(&line(vote, |slot, hop| (slot, hop) == (21, 2), 40).0, Some(1))[3],
        Some(23)
    );
    assert_eq!(
        first_heard(&line(vote, |slot, hop| hop == 1 && (20..22).contains(&slot), 40).0, Some(1))
            [1],
        Some(31)
    );
}

#[test]
fn a_steady_vote_costs_a_packet_a_heartbeat_and_a_dead_site_falls_silent_all_along_the_line() {
    let (held, packets) = line(|slot| (slot < 100).then_some(1), |_, _| false, 140);
    assert_eq!((packets, first_heard(&held, None)), (11, [Some(122); 4]));
}

#[test]
fn an_old_vote_or_one_from_the_future_changes_nothing() {
    let mut vote_table = VoteTable::new(
        &mut Heap,
        List::of(&[VoteOrigin { id: 7, is_passed_on: false }]),
        &SCHEDULE,
    );
    for (sent, vote) in [(100, 1), (99, 2), (100, 3), (5_000, 4), (3, 5)] {
        assert!(vote_table.receive(&[7, 0, 0, 0, 0, 0, vote], Key(sent), Key(100)));
    }
    assert_eq!(vote_table.vote(0, Key(100)), Some(1));
    assert!(!vote_table.receive(&[7, 0, 0], Key(101), Key(101)));
}
