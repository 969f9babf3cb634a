//! The worked example and the statistical tests of the published method.

use fastrand::Rng;

use crate::kinds::peers::PeerVote;
use crate::kinds::peers::combiner::Combiner;
use crate::kinds::peers::perceptron::PerceptronScores;
use crate::kinds::peers::role::{ErrorCosts, Peer, PeersMethod, Relation};
use crate::storage::Heap;
use crate::time::Key;
use crate::wire::List;

const ACCURACIES: [f64; 5] = [0.9, 0.8, 0.7, 0.5, 0.2];
const SLOTS: u64 = 100_000;

fn costs(miss: f32, averaging: bool) -> ErrorCosts {
    ErrorCosts { beta: 0.7, miss, false_alarm: 1.0, averaging }
}

fn combiner(method: PeersMethod, votes: usize) -> Combiner<Heap> {
    let peers = vec![Peer { origin: 0, relation: Relation::Witness }; votes];
    Combiner::new(&mut Heap, method, List::of(&peers), 64)
}

fn decide(combiner: &mut Combiner<Heap>, slot: u64, votes: &[PeerVote]) -> bool {
    combiner.begin(0);
    combiner.decide(Key(slot), votes, 0, PerceptronScores::default()).alarm
}

fn label(combiner: &mut Combiner<Heap>, slot: u64, is_incident: bool) {
    combiner.learn(Key(slot)..Key(slot + 1), is_incident);
}

fn weights(combiner: &Combiner<Heap>) -> Vec<f32> {
    let (Combiner::Published(perceptron) | Combiner::Shared(perceptron)) = combiner else {
        unreachable!()
    };
    perceptron.weights.to_vec()
}

fn stream(positives: f64) -> Vec<(bool, [PeerVote; 5])> {
    let mut rng = Rng::with_seed(1);
    let slot = |_| {
        let is_incident = rng.f64() < positives;
        (
            is_incident,
            ACCURACIES.map(|accuracy| if (rng.f64() < accuracy) == is_incident { 1 } else { -1 }),
        )
    };
    (0..SLOTS).map(slot).collect()
}

/// The misses and the false alarms.
fn errors(costs: ErrorCosts, positives: f64, delay: u64) -> [f64; 2] {
    let (mut combiner, stream, mut errors) =
        (combiner(PeersMethod::Published(costs), 5), stream(positives), [0.0; 2]);
    for (slot, (is_incident, votes)) in (0..).zip(&stream) {
        errors[usize::from(!is_incident)] +=
            f64::from(decide(&mut combiner, slot, votes) != *is_incident);
        if let Some(past) = slot.checked_sub(delay) {
            label(&mut combiner, past, stream[past as usize].0);
        }
    }
    errors
}

#[test]
fn worked_example_with_a_late_label() {
    let mut combiner = combiner(PeersMethod::Published(costs(2.0, false)), 2);
    decide(&mut combiner, 0, &[-1, 1]);
    let table = [
        ([-1, -1], false, [1.0, 1.0, -1.0]),
        ([1, -1], true, [3.0, -1.0, 1.0]),
        ([-1, 1], false, [3.0, -1.0, 1.0]),
    ];
    for (slot, (votes, is_incident, afterwards)) in (1..).zip(table) {
        assert!(!decide(&mut combiner, slot, &votes), "the scores are 0, -1 and -3");
        label(&mut combiner, slot, is_incident);
        assert_eq!(weights(&combiner), afterwards);
    }
    decide(&mut combiner, 4, &[1, -1]);
    for _ in 0..2 {
        label(&mut combiner, 0, true);
        assert_eq!(weights(&combiner), [1.0, 1.0, 3.0]);
    }
}

#[test]
fn balanced_labels_give_about_90_percent_and_93_with_averaging_at_any_delay() {
    for delay in [0, 5, 20] {
        for (averaging, expected) in [(false, 0.90), (true, 0.93)] {
            let accuracy =
                1.0 - errors(costs(1.0, averaging), 0.5, delay).iter().sum::<f64>() / SLOTS as f64;
            assert!((accuracy - expected).abs() < 0.01, "{accuracy} at delay {delay}");
        }
    }
}

#[test]
fn the_cost_of_a_miss_trades_misses_for_false_alarms() {
    for (miss, expected) in
        [(1.0, [1_100.0, 700.0]), (5.0, [600.0, 2_600.0]), (20.0, [330.0, 6_300.0])]
    {
        let found = errors(costs(miss, false), 0.02, 0);
        assert!(
            found
                .iter()
                .zip(expected)
                .all(|(found, expected)| (found / expected - 1.0).abs() < 0.15),
            "{found:?} at cost {miss}"
        );
    }
}

#[test]
fn sites_that_keep_only_their_own_weights_learn_the_same_ones() {
    let costs = costs(3.0, false);
    let (mut whole, mut sites) = (
        combiner(PeersMethod::Published(costs), 5),
        [(); 5].map(|()| combiner(PeersMethod::Shared { costs, devices: 5 }, 1)),
    );
    for (slot, (is_incident, votes)) in (0..5_000).zip(stream(0.2)) {
        let alarm = decide(&mut whole, slot, &votes);
        let sum = sites
            .iter_mut()
            .zip(votes)
            .fold(PerceptronScores::default(), |sum, (site, vote)| sum + site.begin(vote));
        assert!(
            sites
                .iter_mut()
                .zip(votes)
                .all(|(site, vote)| site.decide(Key(slot), &[], vote, sum).alarm == alarm)
        );
        sites
            .iter_mut()
            .chain([&mut whole])
            .for_each(|combiner| label(combiner, slot, is_incident));
    }
    assert_eq!(sites.each_ref().map(|site| weights(site)[0]), weights(&whole)[..5]);
}
