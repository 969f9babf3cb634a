//! A device that starts without its gateway.

use super::harness::*;
use super::policies::light;
use crate::device::machine::Device;
use crate::kinds::fusion::Policy;
use crate::storage::Heap;
use crate::time::SECOND_US;
use crate::wire::Capacity;

const HOUR_US: i64 = 3_600 * SECOND_US as i64;

/// Restarts a device after `down_slots`, alone, and with a date that is `date_error_us` out.
fn restart(old: &Harness, down_slots: u64, date_error_us: i64) -> Harness {
    let device = Device::new(Heap, Capacity::BOARD, BOOT)
        .restore(&old.snapshot(), &mut FakeSensors)
        .unwrap();
    let mut harness = Harness::around(device, 0);
    harness.offset_us = old.unix_us() + down_slots * SECOND_US;
    harness.device.handle_disconnected();
    harness.device.assume_time(harness.now, harness.unix_us().saturating_add_signed(date_error_us));
    harness
}

/// The slots whose readings reach the gateway once the device is back, counted from [`START`].
fn delivered(mut harness: Harness) -> (Vec<u64>, u32) {
    harness.reconnect(&light(Policy::Raw));
    harness.run_slots(1);
    let mut slots: Vec<_> =
        harness.reports.iter().map(|(key, _)| key.0.wrapping_sub(START)).collect();
    slots.dedup();
    (slots, harness.counts(&light(Policy::Raw)).dropped)
}

#[test]
fn it_spools_its_readings_and_they_land_in_their_true_slots_whatever_its_date() {
    for date_error_us in [0, 100_000, -HOUR_US, i64::MIN, 73 * 365 * 24 * HOUR_US] {
        let mut first = Harness::joined(&light(Policy::Raw));
        first.run_slots(1);
        let mut harness = restart(&first, 100, date_error_us);
        harness.run_slots(3);
        assert_eq!(delivered(harness), (vec![1, 102, 103, 104, 105], 0), "{date_error_us}");
    }
}

#[test]
fn readings_of_a_boot_that_never_learned_the_time_are_dropped_and_counted() {
    let mut second = restart(&Harness::joined(&light(Policy::Raw)), 100, -HOUR_US);
    second.run_slots(2);
    let mut third = restart(&second, 100, 0);
    third.run_slots(1);
    assert_eq!(delivered(third), (vec![203, 204], 2));
}

#[test]
fn after_a_break_a_quiet_site_speaks_because_its_snapshot_may_be_older_than_its_last_word() {
    let role = light(Policy::Delta { deadband: 10.0 });
    let mut first = Harness::joined(&role);
    first.run_slots(1);
    let mut harness = restart(&first, 1, 0);
    harness.reconnect(&role);
    harness.reports.clear();
    harness.run_slots(1);
    assert_eq!(harness.reports.len(), 1);
}
