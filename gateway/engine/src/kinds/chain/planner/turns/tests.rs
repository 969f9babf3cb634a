//! Plans against worked examples, a simulation of their timetables, and brute force.

use fastrand::Rng;

use super::*;

const CAMERAS: Pipeline = Pipeline { discharge_rate: 10.0, latency_s: 0.3, switch_s: 0.2 };
const LECTURES: Pipeline = Pipeline { discharge_rate: 2.09, latency_s: 0.6, switch_s: 0.12 };

fn requests(rates: &[f64], deadline_s: f64) -> Vec<TurnRequest> {
    rates.iter().map(|&rate| TurnRequest { rate, importance: 1.0, deadline_s }).collect()
}

fn quotas(cycle: &Cycle) -> Vec<u32> {
    cycle.turns.iter().map(|turn| turn.quota).collect()
}

fn shown(values: impl IntoIterator<Item = f64>, digits: usize) -> String {
    values.into_iter().map(|value| format!("{value:.digits$}")).collect::<Vec<_>>().join(" ")
}

/// The cycle's length and then each turn's, if items could be split.
fn fluid(pipeline: Pipeline, rates: &[f64]) -> Vec<f64> {
    let shares = rates.iter().map(|rate| rate / pipeline.discharge_rate);
    let gaps_s = rates.len() as f64 * (pipeline.latency_s + pipeline.switch_s);
    let length_s = gaps_s / (1.0 - shares.clone().sum::<f64>());
    [length_s].into_iter().chain(shares.map(|share| share * length_s)).collect()
}

/// Two to four sources that may ask for too much, with deadlines that allow a few items a turn.
fn random_case(rng: &mut Rng) -> (Pipeline, Vec<TurnRequest>) {
    let gap_s = if rng.u8(..5) == 0 { 0.0 } else { rng.f64() / 2.0 };
    let pipeline = Pipeline {
        discharge_rate: 1.0 + 3.0 * rng.f64(),
        latency_s: 0.6 * gap_s,
        switch_s: 0.4 * gap_s,
    };
    let (sources, scale) = (rng.usize(2..5), 0.2 + 1.3 * rng.f64());
    let request = |_| TurnRequest {
        rate: (0.02 + rng.f64()) * scale * 2.0 * pipeline.discharge_rate / sources as f64,
        importance: 0.1 + 10.0 * rng.f64().powi(3),
        deadline_s: sources as f64 * gap_s + (4.0 + 14.0 * rng.f64()) / pipeline.discharge_rate,
    };
    (pipeline, (0..sources).map(request).collect())
}

#[test]
fn whole_items_reject_a_plan_that_the_fluid_solution_admits() {
    assert_eq!(shown(fluid(LECTURES, &[0.42; 4]), 3), "14.681 2.950 2.950 2.950 2.950");
    let patient = plan(LECTURES, &requests(&[0.42; 4], 15.0)).unwrap();
    assert_eq!((quotas(&patient), patient.is_reallocated), (vec![7; 4], false));
    assert_eq!(shown([patient.length_s, patient.turns[0].worst_delay_s], 3), "16.277 14.485");

    let cut = plan(LECTURES, &requests(&[0.42; 4], 11.92)).unwrap();
    assert_eq!((quotas(&cut), cut.is_reallocated), (vec![5; 4], true));
    assert_eq!(format!("{:.3} {:.4}", cut.length_s, cut.turns[0].rate), "12.449 0.4016");
}

#[test]
fn every_turn_lengthens_when_one_rate_rises() {
    let rates = [0.525, 0.42, 0.42, 0.42];
    assert_eq!(shown(fluid(LECTURES, &rates), 3), "19.735 4.957 3.966 3.966 3.966");
    assert_eq!(quotas(&plan(LECTURES, &requests(&rates, 60.0)).unwrap()), [13, 10, 10, 10]);
}

#[test]
fn unequal_rates_are_admitted_right_up_to_the_deadline() {
    assert_eq!(shown([fluid(CAMERAS, &[1.0, 2.0, 3.0])[0]], 2), "3.75");
    let cycle = plan(CAMERAS, &requests(&[1.0, 2.0, 3.0], 4.0)).unwrap();
    assert_eq!((quotas(&cycle), cycle.length_us(), cycle.cost), (vec![4, 8, 12], 3_900_000, 0.0));
    assert_eq!(shown(cycle.turns.iter().map(|turn| turn.worst_delay_s), 3), "4.000 3.600 3.200");
}

#[test]
fn the_important_source_keeps_most_of_an_overloaded_pipeline() {
    let mut requests = requests(&[1.0, 2.0, 6.0], 4.0);
    requests[2].importance = 4.0;
    let cycle = plan(CAMERAS, &requests).unwrap();
    assert_eq!((quotas(&cycle), cycle.length_us()), (vec![3, 4, 16], 3_800_000));
    assert_eq!(shown(cycle.turns.iter().map(|turn| turn.rate), 3), "0.789 1.053 4.211");
    assert_eq!(shown([cycle.cost], 4), "0.6245");
}

#[test]
fn the_timetable_skips_idle_sources_and_leaves_a_gap_after_each_turn() {
    let cycle = plan(CAMERAS, &requests(&[1.0, 0.0, 2.0], 9.0)).unwrap();
    assert_eq!((quotas(&cycle), cycle.turns[1]), (vec![2, 0, 3], Turn::default()));
    let slots_ms = |source| {
        let after = |slot_us: &u64| cycle.next_slot_us(source, slot_us + 1);
        let slots_us = std::iter::successors(cycle.next_slot_us(source, 0), after);
        slots_us.take(4).map(|slot_us| slot_us / 1000).collect::<Vec<_>>()
    };
    assert_eq!(slots_ms(0), [0, 100, 1500, 1600]);
    assert_eq!(slots_ms(2), [700, 800, 900, 2200]);
    assert!(slots_ms(1).is_empty() && slots_ms(3).is_empty());
}

#[test]
fn a_lone_source_never_waits_for_a_turn() {
    let cycle = plan(CAMERAS, &requests(&[0.0, 10.0], 0.4)).unwrap();
    assert_eq!(cycle.turns[1], Turn { rate: 10.0, quota: 1, worst_delay_s: 0.4 });
    assert_eq!((cycle.next_slot_us(1, 123), cycle.length_us()), (Some(123), 100_000));
    let cut = plan(CAMERAS, &requests(&[20.0], 0.4)).unwrap();
    assert_eq!((cut.turns[0].rate, cut.cost, cut.is_reallocated), (10.0, 0.25, true));
    let refusal = plan(CAMERAS, &requests(&[1.0], 0.35)).unwrap_err();
    let remedies = [refusal.least_deadline_s, refusal.least_discharge_rate.unwrap()];
    assert_eq!(shown(remedies, 3), "0.400 20.000");
}

#[test]
fn no_sources_make_an_empty_cycle() {
    for rates in [&[][..], &[0.0]] {
        let cycle = plan(CAMERAS, &requests(rates, 0.0)).unwrap();
        assert_eq!((cycle.length_s, cycle.length_us(), cycle.next_slot_us(0, 0)), (0.0, 1, None));
    }
}

#[test]
fn a_refusal_names_the_least_deadline_and_discharge_rate_that_would_do() {
    let with = |deadline_s, discharge_rate| {
        let mut requests = requests(&[0.0, 1.0, 2.0, 3.0], 9.0);
        (requests[0].deadline_s, requests[2].deadline_s) = (0.0, deadline_s);
        plan(Pipeline { discharge_rate, ..CAMERAS }, &requests)
    };
    let Infeasible { source, least_deadline_s, least_discharge_rate } =
        with(2.0, 10.0).unwrap_err();
    let least_rate = least_discharge_rate.unwrap();
    assert_eq!((source, shown([least_deadline_s, least_rate], 2).as_str()), (2, "2.20 20.00"));
    assert!(with(least_deadline_s, 10.0).is_ok() && with(least_deadline_s - 1e-6, 10.0).is_err());
    assert!(with(2.0, least_rate).is_ok() && with(2.0, least_rate - 1e-3).is_err());
    assert_eq!(with(1.7, 10.0).unwrap_err().least_discharge_rate, None);

    let fallback = least(CAMERAS, &requests(&[0.0, 0.1, 2.0, 3.0], 0.1));
    assert_eq!(quotas(&fallback), [0, 1, 1, 1]);
    assert_eq!(shown(fallback.turns.iter().map(|turn| turn.rate), 3), "0.000 0.100 0.556 0.556");
}

#[test]
fn periodic_arrivals_come_close_to_the_delay_bound_and_never_pass_it() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..100 {
        let (pipeline, requests) = random_case(&mut rng);
        let Ok(cycle) = plan(pipeline, &requests) else { continue };
        let discharge_s = 1.0 / pipeline.discharge_rate;
        for (source, turn) in cycle.turns.iter().enumerate() {
            let mut worst_s = 0.0_f64;
            for _ in 0..100 {
                let (phase_s, mut free_us) = (rng.f64() * cycle.length_s, 0);
                for item in 0..100 {
                    let arrival_us = ((phase_s + f64::from(item) / turn.rate) * 1e6) as u64;
                    let start_us = cycle.next_slot_us(source, arrival_us.max(free_us)).unwrap();
                    free_us = start_us + 1;
                    let wait_s = (start_us - arrival_us) as f64 / 1e6;
                    worst_s = worst_s.max(wait_s + discharge_s + pipeline.latency_s);
                }
            }
            assert!(worst_s <= turn.worst_delay_s + 2e-6, "{worst_s} in {cycle:?}");
            assert!(worst_s >= 0.9 * turn.worst_delay_s, "{worst_s} in {cycle:?}");
        }
    }
}

/// The least cost of any quotas below 18 that are on time, and the fewest items that achieve it.
fn brute_force(pipeline: Pipeline, requests: &[TurnRequest]) -> Option<(f64, u32)> {
    let Pipeline { discharge_rate, latency_s, switch_s } = pipeline;
    let sources = requests.len() as u32;
    let mut plans = Vec::new();
    for code in 0..17_u32.pow(sources) {
        let quotas = (0..sources).map(|source| 1 + code / 17_u32.pow(source) % 17);
        let items: u32 = quotas.clone().sum();
        let length_s =
            f64::from(sources) * (latency_s + switch_s) + f64::from(items) / discharge_rate;
        let costs = quotas.map(f64::from).zip(requests).map(|(quota, request)| {
            let worst_s = length_s + (2.0 - quota) / discharge_rate + latency_s;
            let cut = 1.0 - (quota / length_s / request.rate).min(1.0);
            (worst_s <= request.deadline_s).then_some(request.importance * cut * cut)
        });
        plans.extend(costs.sum::<Option<f64>>().map(|cost| (cost, items)));
    }
    let least = plans.iter().map(|(cost, _)| *cost).reduce(f64::min)?;
    plans.into_iter().filter(|(cost, _)| *cost <= least * (1.0 + 1e-12)).min_by_key(|plan| plan.1)
}

#[test]
fn no_quotas_cost_less_than_the_plan_or_as_little_in_a_shorter_cycle() {
    let mut rng = Rng::with_seed(2);
    let mut outcomes = [0; 3];
    for _ in 0..400 {
        let (pipeline, requests) = random_case(&mut rng);
        let (cycle, best) = (plan(pipeline, &requests).ok(), brute_force(pipeline, &requests));
        assert_eq!(cycle.is_some(), best.is_some());
        outcomes[cycle.as_ref().map_or(2, |cycle| usize::from(cycle.is_reallocated))] += 1;
        let Some((cycle, (cost, items))) = cycle.zip(best) else { continue };
        assert!((cycle.cost - cost).abs() < 1e-9, "{cycle:?} against {cost}");
        assert_eq!(quotas(&cycle).iter().sum::<u32>(), items);
        assert!(cycle.turns.iter().zip(&requests).all(|(t, r)| t.worst_delay_s <= r.deadline_s));
    }
    assert!(outcomes.iter().all(|count| *count > 0), "{outcomes:?}");
}

#[test]
fn the_largest_plans_are_on_time_and_cost_little_more_than_an_even_cut() {
    let pipeline = Pipeline { discharge_rate: 1e6, latency_s: 1e-3, switch_s: 0.0 };
    for (sources, load) in [(2, 2.0), (1024, 0.5), (1024, 0.999_999), (1024, 2.0)] {
        let rates = vec![load * 1e6 / f64::from(sources); sources as usize];
        let cycle = plan(pipeline, &requests(&rates, 86_400.0)).unwrap();
        let even_cut = (1.0 - 0.999 / load).max(0.0);
        assert!(cycle.cost <= f64::from(sources) * even_cut * even_cut);
        assert!(cycle.turns.iter().all(|turn| turn.quota > 0 && turn.worst_delay_s <= 86_400.0));
    }
}
