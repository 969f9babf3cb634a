//! When a device reads its sensors, and how it keeps time.

use super::harness::*;
use crate::device::machine::Device;
use crate::kinds::Role;
use crate::storage::Heap;
use crate::time::{Key, SECOND_US, Schedule};
use crate::wire::{Capacity, ReadingCounts, SessionMessage};

/// Runs until the device asks for the time, and answers.
fn tell_time(harness: &mut Harness) {
    harness.run_slots(SCHEDULE.sync_slots.into());
    let asked_at = harness.heartbeats.last().unwrap().2.unwrap();
    let unix_us = asked_at.as_micros().wrapping_add(harness.offset_us);
    // The answer is taken to come from the middle of the round trip.
    let unix_us = unix_us + harness.now.since(asked_at) / 2;
    harness.send(Key(0), &SessionMessage::Time { asked_at, unix_us });
}

#[test]
fn every_slot_is_read_once_at_its_start_whatever_the_devices_clock_shows() {
    for uptime_us in [0, 123_456_789, 3 * START * SECOND_US, u64::MAX / 2, u64::MAX / 4 * 3] {
        let mut harness = Harness::around(Device::new(Heap, Capacity::BOARD, BOOT), uptime_us);
        harness.welcome(&simple_role());
        let votes = harness.run_slots(3);
        assert_eq!(slots_of(&votes), [1, 2, 3]);
        assert!(votes.iter().all(|vote| vote.arrived_unix_us == SCHEDULE.start_us(vote.key)));
    }
}

#[test]
fn waking_early_reads_nothing() {
    let mut harness = Harness::joined(&simple_role());
    harness.device.handle_timeout(harness.now.after(SECOND_US / 2), &mut FakeSensors);
    assert_eq!(harness.device.poll_transmit(harness.now.after(SECOND_US / 2), &mut [0; 256]), None);
}

#[test]
fn after_a_stall_only_the_slots_still_undecided_are_caught_up_on() {
    let mut harness = Harness::joined(&simple_role());
    harness.now = harness.now.after(100 * SECOND_US);
    assert_eq!(slots_of(&harness.run_slots(1)), [98, 99, 100, 101]);
}

#[test]
fn a_new_session_neither_repeats_nor_skips_a_slot() {
    let mut harness = Harness::joined(&simple_role());
    harness.run_slots(2);
    harness.rejoin(&simple_role());
    harness.run_slots(2);
    assert_eq!(slots_of(&harness.votes), [1, 2, 3, 4]);
}

#[test]
fn the_time_is_asked_for_every_sync_interval_and_sooner_while_unanswered() {
    let mut harness = Harness::joined(&simple_role());
    tell_time(&mut harness);
    harness.run_slots(18);
    let asked = harness.heartbeats.iter().filter(|(_, _, asked_at)| asked_at.is_some());
    assert_eq!(Vec::from_iter(asked.map(|(key, ..)| key.0 - START)), [10, 20, 24, 28]);
}

#[test]
fn a_device_that_has_sent_nothing_for_the_heartbeat_interval_sends_one() {
    let mut harness = Harness::joined(&simple_role());
    harness.run_slots(5);
    assert_eq!(harness.heartbeats.len(), 1, "votes stand in for heartbeats");

    // No policy is silent yet, so these slots are read with no chance to send in between.
    let schedule = Schedule { heartbeat_slots: 2, ..SCHEDULE };
    let mut harness = Harness::joined(&Role { schedule, ..simple_role() });
    for _ in 0..2 {
        harness.now = harness.now.after(SECOND_US);
        harness.device.handle_timeout(harness.now, &mut FakeSensors);
    }
    harness.run_for(0);
    let counts = ReadingCounts { produced: 2, ..ReadingCounts::default() };
    assert_eq!(harness.heartbeats[1..], [(Key(START + 2), counts, None)]);
}

#[test]
fn the_device_follows_the_gateways_clock_through_drift_and_jumps() {
    for (shift_us, next_slot) in [(300_000, 11), (3_600_000_000, 3611), (-3_600_000_000, -3589)] {
        let mut harness = Harness::joined(&simple_role());
        harness.offset_us = harness.offset_us.wrapping_add_signed(shift_us);
        tell_time(&mut harness);
        let votes = harness.run_slots(1);
        assert_eq!(slots_of(&votes), [next_slot]);
        // The answer took a quarter of a second, so the device may be off by half of that.
        let late_us = votes[0].arrived_unix_us - SCHEDULE.start_us(votes[0].key);
        assert!(late_us <= SECOND_US / 8, "{late_us}");
    }
}

#[test]
fn votes_lost_to_a_disconnection_are_counted() {
    let mut harness = Harness::joined(&simple_role());
    harness.run_slots(2);
    harness.device.handle_disconnected();
    assert_eq!(harness.run_slots(30), []);
    harness.device.handle_connected(harness.now);
    let counts = harness.counts(&simple_role());
    assert_eq!(counts, ReadingCounts { produced: 32, dropped: 30, ..ReadingCounts::default() });
}

#[test]
fn a_slot_beyond_the_end_of_the_clock_does_not_keep_the_device_awake() {
    let half = u64::MAX / 2;
    for (period_us, told_us) in
        [(u64::MAX, 5), (half + START * SECOND_US, 5), (SECOND_US, u64::MAX)]
    {
        let mut harness = Harness::connected();
        let role = Role { schedule: Schedule { period_us, ..SCHEDULE }, ..simple_role() };
        let welcome = altered!(harness.next_welcome(&role), unix_us = told_us);
        assert_eq!(harness.tell(&welcome), [joined(true)]);
        assert_eq!(harness.run_slots(5), []);
    }
}
