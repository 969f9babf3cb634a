//! Labels, routes and gates.

use super::harness::*;
use crate::kinds::fusion::Down;
use crate::learn::{Gate, GateForm, Vote, explores};
use crate::time::{Key, SECOND_US};
use crate::wire::{Capacity, Floats};

fn route(harness: &mut Harness, seat: u8, cut: f32, gate: Option<Gate<'_>>) {
    harness.send(Key(0), &Down::Route { seat, cut, gate });
}

fn votes(all: Vec<ReceivedVote>) -> Vec<Option<Vote>> {
    all.into_iter().map(|received| received.vote).collect()
}

#[test]
fn every_site_abstains_until_a_label_and_then_learns_the_classes() {
    let mut harness = Harness::joined(&role(2, &[&["a"], &["b", "c"]]));
    let untaught = harness.run_slots(1);
    assert_eq!(Vec::from_iter(untaught.iter().map(|b| (b.seat, b.vote))), [(0, None), (1, None)]);
    harness.teach(100);
    let votes = harness.run_slots(100);
    let right = votes.iter().filter(|b| b.vote.unwrap().class == truth(b.key)).count();
    assert!(right >= 190, "{right} of 200");
}

#[test]
fn a_label_trains_once_however_often_and_in_whichever_session_it_comes() {
    let [mut once, mut often] = [(); 2].map(|()| Harness::joined(&simple_role()));
    for harness in [&mut once, &mut often] {
        harness.teach(10);
    }
    often.label(Key(START + 3));
    // The new session repeats that label, which was not yet acknowledged.
    often.rejoin(&simple_role());
    often.label(Key(START + 4));
    assert_eq!(votes(often.run_slots(10)), votes(once.run_slots(10)));
}

#[test]
fn a_label_trains_once_on_a_slot_that_the_clock_went_through_twice() {
    let [once, twice] = [1, 2].map(|copies| {
        let mut harness = Harness::joined(&simple_role());
        harness.teach(10);
        harness.run_slots(3);
        harness.offset_us -= 3 * SECOND_US;
        harness.rejoin(&simple_role());
        assert_eq!(slots_of(&harness.run_slots(3)), [11, 12, 13]);
        (0..copies).for_each(|_| harness.label(Key(START + 12)));
        votes(harness.run_slots(10))
    });
    assert_eq!(once, twice);
}

#[test]
fn a_late_label_trains_until_its_record_is_forgotten_and_is_then_counted() {
    let mut harness = Harness::joined(&simple_role());
    harness.run_slots(u64::from(Capacity::BOARD.pending_records) + 1);
    harness.label(Key(START + 2));
    harness.label(Key(START + 1));
    let vote = harness.run_slots(1)[0].vote.unwrap();
    assert_eq!((vote.class, vote.confidence.probability()), (truth(Key(START + 2)), 0.0));
    assert_eq!(harness.counts(&simple_role()).expired_labels, 1);
}

#[test]
fn only_a_routed_site_attaches_fragments_and_only_to_its_least_confident_votes() {
    let mut harness = Harness::joined(&role(2, &[&["a"], &["b"]]));
    assert!(harness.teach(1200).iter().all(|received| received.fragment.is_none()));
    route(&mut harness, 1, 0.25, None);
    let (attached, bare): (Vec<_>, Vec<_>) =
        harness.run_slots(202).into_iter().partition(|received| received.fragment.is_some());
    assert!((45..=55).contains(&attached.len()), "{}", attached.len());
    assert!(attached.iter().all(|b| b.seat == 1 && b.fragment == Some(vec![reading(b.key)])));
    let confidence = |received: &ReceivedVote| received.vote.unwrap().confidence;
    let least_bare = bare.iter().filter(|b| b.seat == 1).map(confidence).min();
    assert!(attached.iter().map(confidence).max() <= least_bare);

    route(&mut harness, 1, 0.0, None);
    assert!(harness.run_slots(50).iter().all(|received| received.fragment.is_none()));
}

#[test]
fn a_rank_that_equals_the_cut_is_not_forwarded() {
    // Without labels the confidence is constant, so it always ranks 1.
    for (cut, forwards) in [(1.0, false), (1.01, true)] {
        let mut harness = Harness::joined(&simple_role());
        route(&mut harness, 0, cut, None);
        assert_eq!(harness.run_slots(1)[0].fragment.is_some(), forwards);
    }
}

#[test]
fn a_gate_withholds_where_the_peer_is_sure_and_only_bayes_explores() {
    // The peer is sure of readings under 0.995, which are those of class 0.
    let moments = Floats::of(&[0.0, 1.0, 1.99, 1.0]);
    for form in [GateForm::Published, GateForm::Bayes] {
        let mut harness = Harness::joined(&simple_role());
        route(&mut harness, 0, 2.0, Some(Gate { form, prior: 0.5, moments }));
        for ReceivedVote { key, fragment, .. } in harness.run_slots(400) {
            let passes = truth(key).0 == 1 || form == GateForm::Bayes && explores(key);
            assert_eq!(fragment.is_some(), passes, "{form:?} at {key:?}");
        }
        route(&mut harness, 0, 2.0, None);
        assert!(harness.run_slots(10).iter().all(|received| received.fragment.is_some()));
    }
}
