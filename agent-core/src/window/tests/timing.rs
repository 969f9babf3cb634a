//! When ticks are taken, and what a clock that misbehaves does to them.

use super::harness::*;
use crate::learn::Reading;
use crate::sensors::{SensorId, Sensors};
use crate::time::{Key, SECOND_US, Zone};
use crate::window::feature::Operation;

/// Has only a latest value, which counts how often it was read.
struct Counter(f32, u64);

impl Sensors for Counter {
    fn find(&mut self, _: &str) -> Option<SensorId> {
        Some(SensorId(0))
    }

    fn read(&mut self, _: SensorId, _: Key) -> Reading {
        self.0 += 1.0;
        Reading::new(self.0)
    }

    fn batch_us(&mut self, _: SensorId) -> u64 {
        self.1
    }
}

#[test]
fn a_driver_is_woken_once_for_each_tick_even_if_that_is_no_whole_microsecond() {
    for per_slot in [1, 3, 6_400] {
        let mut harness = Harness::new(&[window(per_slot, 1, Operation::Maximum)], Counter(0.0, 0));
        assert_eq!([harness.follow(0), harness.follow(1)], [per_slot; 2]);
        assert_eq!(harness.values(1), [Some(2.0 * per_slot as f32)]);
    }
}

#[test]
fn a_latest_value_does_not_stand_in_for_the_ticks_that_were_slept_through() {
    let mut harness = Harness::new(&[window(100, 1, Operation::Maximum)], Counter(0.0, 0));
    harness.wake(0, SECOND_US);
    assert_eq!(harness.values(0), [Some(2.0)]);
}

#[test]
fn a_driver_that_keeps_samples_is_woken_once_a_batch() {
    let mut harness = Harness::new(&[window(2_000, 1, Operation::Mean)], Counter(0.0, 99_000));
    assert_eq!(harness.follow(0), 20);
}

#[test]
fn a_clock_that_goes_back_or_leaps_ahead_leaves_nothing_old_in_a_window() {
    let mut harness = Harness::new(
        &[window(1, 10, Operation::Maximum)],
        Signal(|tick| -(tick as f32 - 20.0).abs()),
    );
    assert_eq!(
        [20, 25, 12, 40].map(|slot| harness.values(slot)[0]),
        [0.0, 0.0, -8.0, -20.0].map(Some)
    );
}

#[test]
fn the_time_of_day_follows_a_change_of_offset_to_the_second() {
    // Berlin on 29 March 2026, at 01:00 UTC.
    const CHANGE_US: u64 = 1_774_746_000 * SECOND_US;
    let zone = Zone { offset_s: 3_600, until_us: Some(CHANGE_US), later_offset_s: 7_200 };
    let hours = [CHANGE_US - 1_800 * SECOND_US, CHANGE_US].map(|unix_us| zone.hours_at(unix_us));
    assert_eq!(hours, [1.5, 3.0]);
    assert_eq!(Zone { offset_s: -5 * 3_600, ..Zone::default() }.hours_at(0), 19.0);
}
