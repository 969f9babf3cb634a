use fastrand::Rng;

use super::combinations;
use crate::kinds::chain::planner::points::Point;
use crate::kinds::chain::planner::points::choice::{Demand, choose};

const ANY: f64 = f64::INFINITY;

fn point(utility: f64, later_reach: &[f64]) -> Point {
    Point {
        thresholds: Vec::new(),
        prior: 1.0,
        true_passes: utility,
        passes: utility,
        reach: [&[1.0], later_reach].concat(),
        filters: Vec::new(),
    }
}

fn demand(points: &[Point]) -> Demand<'_> {
    Demand { points, rate: 1.0, importance: 1.0, theta: 0.5 }
}

/// Points of a chain with four stages, the first of them shut.
fn random_points(rng: &mut Rng, count: usize) -> Vec<Point> {
    let open = (1..count).map(|_| {
        let second = rng.f64();
        let third = second * rng.f64();
        let fourth = third * rng.f64();
        point((second * fourth).sqrt() * (0.5 + rng.f64()), &[second, third, fourth])
    });
    [point(0.0, &[0.0; 3])].into_iter().chain(open).collect()
}

/// The worth of a choice, if it fits.
fn worth(demands: &[Demand<'_>], chosen: &[usize], capacities: &[f64], audit: f64) -> Option<f64> {
    let chosen = || demands.iter().zip(chosen).map(|(demand, i)| (demand, &demand.points[*i]));
    let fits = |stage: usize| {
        let loads = chosen().map(|(d, p)| d.rate * (audit + (1.0 - audit) * p.reach[stage]));
        loads.sum::<f64>() <= capacities[stage] + 1e-6
    };
    let worths = chosen().map(|(d, point)| d.rate * d.importance * point.utility(d.theta));
    (1..capacities.len()).all(fits).then(|| worths.sum())
}

#[test]
fn no_choice_that_fits_is_worth_more() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let points: Vec<_> = (0..rng.usize(1..5)).map(|_| random_points(&mut rng, 7)).collect();
        let demands: Vec<_> = (points.iter())
            .map(|p| Demand { rate: 0.1 + rng.f64(), importance: 0.1 + rng.f64(), ..demand(p) })
            .collect();
        let rate: f64 = demands.iter().map(|demand| demand.rate).sum();
        let capacities =
            [(); 4].map(|()| if rng.u8(..3) == 0 { ANY } else { rate * (0.05 + rng.f64() / 2.0) });
        let worth = |chosen: &Vec<usize>| worth(&demands, chosen, &capacities, 0.05);
        let every = combinations(&vec![(0..7).collect(); demands.len()]);
        let best = every.iter().filter_map(worth).fold(0.0, f64::max);
        assert!((worth(&choose(&demands, &capacities, 0.05)).unwrap() - best).abs() < 1e-8);
    }
}

#[test]
fn a_source_is_trimmed_so_that_another_need_not_be_shut() {
    // At any price that trims the first source, the second is already shut.
    let first = [point(0.0, &[0.0]), point(0.8, &[0.4]), point(1.0, &[0.6])];
    let second = [point(0.0, &[0.0]), point(0.45, &[0.5])];
    assert_eq!(choose(&[demand(&first), demand(&second)], &[ANY, 0.9], 0.0), [1, 1]);
}

#[test]
fn a_thousand_equal_sources_fill_the_capacity_evenly() {
    let points = [point(0.0, &[0.0]), point(0.3, &[0.2]), point(0.4, &[0.4]), point(0.5, &[1.0])];
    let chosen = choose(&[demand(&points); 1000], &[ANY, 300.0], 0.0);
    let count = |index| chosen.iter().filter(|chosen| **chosen == index).count();
    assert_eq!([0, 1, 2, 3].map(count), [0, 500, 500, 0]);
}

#[test]
fn many_sources_fit_several_tight_stages_and_leave_no_upgrade_that_would_fit() {
    let mut rng = Rng::with_seed(2);
    let points: Vec<_> = (0..100).map(|_| random_points(&mut rng, 12)).collect();
    let demands: Vec<_> = points.iter().map(|points| demand(points)).collect();
    let capacities = [ANY, 40.0, 25.0, 18.0];
    let chosen = choose(&demands, &capacities, 0.05);
    let own = worth(&demands, &chosen, &capacities, 0.05).unwrap();
    for (source, index) in (0..100).flat_map(|source| (0..12).map(move |index| (source, index))) {
        let mut rival = chosen.clone();
        rival[source] = index;
        assert!(worth(&demands, &rival, &capacities, 0.05).is_none_or(|worth| worth <= own));
    }
}

#[test]
fn ties_go_to_less_load_and_the_first_stage_has_no_say() {
    let points = [point(0.5, &[0.9]), point(0.5, &[0.3]), point(0.0, &[0.0])];
    let idle = Demand { rate: 0.0, ..demand(&points) };
    assert_eq!(choose(&[demand(&points), idle], &[0.0, ANY], 0.05), [1, 1]);
    assert!(choose(&[], &[1.0, 1.0], 0.05).is_empty());
}

#[test]
fn a_stage_that_audits_alone_overload_is_sent_nothing_else() {
    let points = [point(0.5, &[0.3]), point(0.0, &[0.0])];
    assert_eq!(choose(&[demand(&points)], &[ANY, 0.01], 0.05), [1]);
    assert_eq!(choose(&[demand(&points)], &[ANY, 0.0], 0.0), [1]);
    // When everything is audited, shutting would save nothing.
    assert_eq!(choose(&[demand(&points)], &[ANY, 0.01], 1.0), [0]);
}
