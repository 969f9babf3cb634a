//! Each operation against a direct computation on the samples.

use fastrand::Rng;

use super::harness::*;
use crate::snapshot::copy_by_snapshot;
use crate::window::feature::{Operation, Window};

const PLAIN: [Operation; 6] = [
    Operation::Mean,
    Operation::Spread,
    Operation::Minimum,
    Operation::Maximum,
    Operation::Slope,
    Operation::Rms,
];

/// In two passes over (seconds, value).
fn direct(operation: Operation, samples: &[(f64, f64)]) -> Option<f64> {
    let mean = |of: &dyn Fn(f64, f64) -> f64| {
        samples.iter().map(|&(at, value)| of(at, value)).sum::<f64>() / samples.len() as f64
    };
    let (middle, level) = (mean(&|at, _| at), mean(&|_, value| value));
    let values = samples.iter().map(|sample| sample.1);
    match operation {
        _ if samples.is_empty() => None,
        Operation::Spread | Operation::Slope if samples.len() < 2 => None,
        Operation::Mean => Some(level),
        Operation::Spread => Some(libm::sqrt(mean(&|_, value| (value - level) * (value - level)))),
        Operation::Minimum => values.reduce(f64::min),
        Operation::Maximum => values.reduce(f64::max),
        Operation::Slope => Some(
            mean(&|at, value| (at - middle) * (value - level))
                / mean(&|at, _| (at - middle) * (at - middle)),
        ),
        Operation::Rms => Some(libm::sqrt(mean(&|_, value| value * value))),
        Operation::Band { .. } => unreachable!(),
    }
}

/// A drifting, noisy signal of any scale, with some or most samples missing.
fn signal(rng: &mut Rng, ticks: usize) -> (Vec<f32>, f64) {
    let (level, noise) = [(0.0, 1.0), (1e9, 300.0), (-1e-5, 1e-7), (6e17, 1e15)][rng.usize(..4)];
    let (drift, lost) = (rng.f64() / 100.0, [0.0, 0.1, 0.9][rng.usize(..3)]);
    let sample = |tick| {
        let value = level + noise * (rng.f64() + drift * tick as f64);
        if rng.f64() < lost { f32::NAN } else { value as f32 }
    };
    ((0..ticks).map(sample).collect(), noise)
}

#[test]
fn every_operation_matches_a_direct_computation_whatever_the_rate_length_scale_and_gaps() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let per_slot = [1, 2, 7, 30][rng.usize(..4)];
        let slots = [1, 1, 3, 64, 65, 150][rng.usize(..6)];
        let skipped = if slots == 1 { rng.u32(..per_slot) } else { 0 };
        let (ticks, length) = (per_slot as usize, slots as usize);
        let (mut samples, noise) = signal(rng, ticks * (length + 12));
        let windows = PLAIN.map(|operation| Window { per_slot, slots, skipped, operation });
        let heard = samples.clone();
        let mut harness = Harness::new(&windows, Signal(|tick| heard[tick as usize]));
        for slot in 0..length + 12 {
            if rng.u8(..10) == 0 {
                samples[slot * ticks..][..ticks].fill(f32::NAN);
                continue;
            }
            harness.wake(slot as u64, rng.u64(..SCHEDULE.period_us));
            let values = harness.values(slot as u64);
            // The old end is at the start of a block.
            let first = (FIRST as usize + slot + 1 - length).next_multiple_of(length.div_ceil(64));
            let first = first.saturating_sub(FIRST as usize) * ticks + skipped as usize;
            let timed = |tick| (2.0 * tick as f64 / ticks as f64, f64::from(samples[tick]));
            let mut seen: Vec<_> = (first..(slot + 1) * ticks).map(timed).collect();
            seen.retain(|sample| !sample.1.is_nan());
            for (operation, value) in PLAIN.into_iter().zip(values) {
                let expected = direct(operation, &seen);
                let is_close = |(value, expected): (f32, f64)| {
                    (f64::from(value) - expected).abs() <= 1e-6 * (expected.abs() + noise)
                };
                assert!(
                    value.zip(expected).map_or(value.is_none() && expected.is_none(), is_close),
                    "seed {seed}, slot {slot}, {operation:?}: {value:?} is not {expected:?}"
                );
            }
        }
    }
}

#[test]
fn a_snapshot_at_any_moment_changes_no_value() {
    let operations = PLAIN.into_iter().chain([Operation::band(0.1, 0.2)]);
    let windows: Vec<_> = operations
        .flat_map(|operation| [1, 70].map(|slots| window(20, slots, operation)))
        .collect();
    let rng = &mut Rng::with_seed(1);
    let samples = signal(rng, 2_000).0;
    let harness = || Harness::new(&windows, Signal(|tick| samples[tick as usize]));
    let (mut steady, mut restarted) = (harness(), harness());
    for slot in 0..100 {
        restarted.wake(slot, rng.u64(..SCHEDULE.period_us));
        let before = std::mem::replace(&mut restarted, harness());
        copy_by_snapshot(&before.extractor, &mut restarted.extractor).unwrap();
        assert_eq!(restarted.values(slot), steady.values(slot), "slot {slot}");
    }
}
