//! Band energy against the spectrum of the signal.

use core::f64::consts::{PI, TAU};

use fastrand::Rng;

use super::harness::*;
use crate::window::feature::Operation;

/// The energy in the second slot, when the filter has settled. Frequencies are shares of the rate.
fn energy(low: f64, high: f64, signal: impl Fn(f64) -> f64) -> f64 {
    let windows = [window(8_000, 1, Operation::band(low, high))];
    let mut harness = Harness::new(&windows, Signal(|tick| signal(tick as f64) as f32));
    harness.values(0);
    harness.values(1)[0].unwrap().into()
}

/// The share of a tone's energy that a third-order Butterworth band-pass lets through.
fn response(low: f64, high: f64, tone: f64) -> f64 {
    let [low, high, tone] = [low, high, tone].map(|share| libm::tan(PI * share.min(0.499)));
    1.0 / (1.0 + libm::pow((tone * tone - low * high) / (tone * (high - low)), 6.0))
}

#[test]
fn the_energy_of_any_tones_is_theirs_weighted_by_the_filters_response() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let low = 0.002 + 0.4 * rng.f64() * rng.f64();
        let high = (low + 0.005 + rng.f64() * rng.f64()).min(0.5);
        // Whole cycles, so that the tones' energies add up. The first is within the band.
        let inside = (8_000.0 * (low + (high - low) * rng.f64() * 0.9)) as u32;
        let cycles = (1..8).map(|step| (inside + 499 * step) % 3_992 + 1).chain([inside]);
        let tones: Vec<_> = cycles.map(|it| (f64::from(it) / 8_000.0, 1.0 + rng.f64())).collect();
        let expected: f64 =
            tones.iter().map(|&(tone, size)| size * size / 2.0 * response(low, high, tone)).sum();
        let signal =
            |tick| tones.iter().map(|(tone, size)| size * libm::sin(TAU * tone * tick)).sum();
        let measured = energy(low, high, signal);
        assert!((measured / expected - 1.0).abs() < 1e-3, "seed {seed}: {measured}, {expected}");
    }
}

#[test]
fn a_level_of_1e9_leaks_into_no_band_not_even_at_the_start() {
    let tone = |tick: u64| 1e9 + 1_024.0 * libm::sin(TAU * 0.05 * tick as f64) as f32;
    let windows = [window(2_000, 1, Operation::band(0.04, 0.06))];
    let first = Harness::new(&windows, Signal(tone)).values(0)[0].unwrap();
    assert!((first / (1_024.0 * 512.0) - 1.0).abs() < 0.05, "{first}");
    assert_eq!(Harness::new(&windows, Signal(|_| 1e9)).values(0), [Some(0.0)]);
}

#[test]
fn missing_samples_are_not_zeros_and_a_dead_sensor_has_no_energy_at_all() {
    let holed = |tick: f64| match tick % 97.0 {
        0.0 => f64::NAN,
        _ => 1_000.0 + libm::sin(TAU * 0.05 * tick),
    };
    assert!((energy(0.04, 0.06, holed) - 0.5).abs() < 0.01);
    let windows = [window(100, 1, Operation::band(0.1, 0.2))];
    let mut dying =
        Harness::new(&windows, Signal(|tick| if tick < 100 { tick as f32 } else { f32::NAN }));
    assert!(dying.values(0)[0].is_some() && dying.values(1) == [None]);
}
