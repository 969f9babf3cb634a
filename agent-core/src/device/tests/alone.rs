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
fn restart(old: &Bench, down_slots: u64, date_error_us: i64) -> Bench {
    let device =
        Device::new(Heap, Capacity::BOARD, BOOT).restore(&old.snapshot(), &mut Room).unwrap();
    let mut bench = Bench::around(device, 0);
    bench.offset_us = old.unix_us() + down_slots * SECOND_US;
    bench.device.handle_disconnected();
    bench.device.assume_time(bench.now, bench.unix_us().saturating_add_signed(date_error_us));
    bench
}

/// The slots whose readings reach the gateway once the device is back, counted from [`START`].
fn delivered(mut bench: Bench) -> (Vec<u64>, u32) {
    bench.reconnect(&light(Policy::Raw));
    bench.run_slots(1);
    let mut slots: Vec<_> =
        bench.reports.iter().map(|(key, _)| key.0.wrapping_sub(START)).collect();
    slots.dedup();
    (slots, bench.ledger(&light(Policy::Raw)).dropped)
}

#[test]
fn it_spools_its_readings_and_they_land_in_their_true_slots_whatever_its_date() {
    for date_error_us in [0, 100_000, -HOUR_US, i64::MIN, 73 * 365 * 24 * HOUR_US] {
        let mut first = Bench::joined(&light(Policy::Raw));
        first.run_slots(1);
        let mut bench = restart(&first, 100, date_error_us);
        bench.run_slots(3);
        assert_eq!(delivered(bench), (vec![1, 102, 103, 104, 105], 0), "{date_error_us}");
    }
}

#[test]
fn readings_of_a_boot_that_never_learned_the_time_are_dropped_and_counted() {
    let mut second = restart(&Bench::joined(&light(Policy::Raw)), 100, -HOUR_US);
    second.run_slots(2);
    let mut third = restart(&second, 100, 0);
    third.run_slots(1);
    assert_eq!(delivered(third), (vec![203, 204], 2));
}

#[test]
fn after_a_break_a_quiet_site_speaks_because_its_snapshot_may_be_older_than_its_last_word() {
    let role = light(Policy::Delta { deadband: 10.0 });
    let mut first = Bench::joined(&role);
    first.run_slots(1);
    let mut bench = restart(&first, 1, 0);
    bench.reconnect(&role);
    bench.reports.clear();
    bench.run_slots(1);
    assert_eq!(bench.reports.len(), 1);
}
