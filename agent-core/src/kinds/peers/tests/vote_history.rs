//! The votes that await labels.

use crate::kinds::peers::PeerVote;
use crate::kinds::peers::vote_history::VoteHistory;
use crate::snapshot::copy_by_snapshot;
use crate::storage::Heap;
use crate::time::Key;

fn history(keys: impl IntoIterator<Item = u64>) -> VoteHistory<Heap> {
    let mut history = VoteHistory::new(&mut Heap, 4, 1);
    keys.into_iter().zip(0..).for_each(|(key, serial)| history.push(Key(key), false, &[serial]));
    history
}

fn take(history: &mut VoteHistory<Heap>, keys: std::ops::Range<u64>) -> Vec<PeerVote> {
    let mut taken = Vec::new();
    history.take(Key(keys.start)..Key(keys.end), |_, votes| taken.extend(votes));
    taken
}

#[test]
fn an_interval_teaches_each_of_its_kept_slots_once_and_in_order() {
    let mut history = history([1, 2, 4, 7, 8, 9]);
    assert_eq!(
        [take(&mut history, 5..9), take(&mut history, 0..99), take(&mut history, 0..99)],
        [vec![3, 4], vec![2, 5], vec![]]
    );
}

#[test]
fn a_slot_that_the_clock_passes_again_is_kept_once() {
    assert_eq!(take(&mut history([1, 2, 3, 4, 5, 4]), 0..99), [1, 2, 5]);
}

#[test]
fn a_restored_ring_knows_what_was_learned() {
    let (mut saved, mut restored) = (history(1..=6), history([]));
    take(&mut saved, 5..6);
    copy_by_snapshot(&saved, &mut restored).unwrap();
    assert_eq!(take(&mut restored, 0..99), [2, 3, 5]);
}
