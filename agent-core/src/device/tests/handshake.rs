//! Hellos, welcomes and declines.

use super::harness::*;
use crate::device::machine::{Device, Event};
use crate::kinds::Role;
use crate::storage::{Arena, Heap, Storage};
use crate::time::{Instant, SECOND_US, Schedule};
use crate::wire::*;

#[test]
fn a_device_is_silent_until_it_is_connected() {
    let mut device = Device::new(Heap, Capacity::BOARD, BOOT);
    let now = Instant::default();
    device.handle_packet(now, Channel::CONTROL, &to_vec(&FromGateway::Invite), &mut FakeSensors);
    assert_eq!((device.poll_timeout(), device.poll_transmit(now, &mut [0; 256])), (None, None));
}

#[test]
fn the_hello_gives_the_boot_versions_capacity_and_abilities() {
    let hello = FromDevice::Hello {
        boot: BOOT,
        sent_at: Instant::default(),
        oldest_version: 1,
        newest_version: 1,
        capacity: Capacity::BOARD,
        abilities: Abilities::OF_CORE,
    };
    assert_eq!(Harness::connected().control, [hello]);
}

#[test]
fn the_goodbye_holds_the_longest_boot() {
    let goodbye = Device::new(Heap, Capacity::BOARD, u32::MAX).goodbye();
    assert_eq!(decode(goodbye.as_ref()), Ok(FromDevice::Goodbye { boot: u32::MAX }));
}

#[test]
fn hellos_back_off_to_a_minute_and_an_invitation_starts_them_over() {
    let mut harness = Harness::connected();
    harness.run_for(200 * SECOND_US);
    harness.tell(&FromGateway::Invite);
    harness.run_for(SECOND_US / 4);
    let gaps_ms: Vec<_> =
        harness.hellos().windows(2).map(|two| two[1].since(two[0]) / 1000).collect();
    assert_eq!(gaps_ms[..10], [250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000, 60_000, 60_000]);
    assert_eq!(gaps_ms[10..], [16_250, 250]);
}

#[test]
fn a_burst_of_invitations_gets_one_hello() {
    let mut harness = Harness::connected();
    (0..50).for_each(|_| _ = harness.tell(&FromGateway::Invite));
    harness.run_for(SECOND_US / 10);
    assert_eq!(harness.hellos().len(), 2);
}

#[test]
fn a_welcome_ends_the_hellos_and_is_answered_with_a_heartbeat() {
    let mut harness = Harness::joined(&simple_role());
    assert_eq!(harness.heartbeats.len(), 1);
    harness.run_slots(100);
    assert_eq!(harness.hellos().len(), 1);
}

#[test]
fn a_stranger_is_told_so_and_keeps_asking() {
    let mut harness = Harness::connected();
    assert_eq!(harness.tell(&FromGateway::Stranger), [Event::Stranger]);
    harness.run_for(SECOND_US / 4);
    assert_eq!(harness.hellos().len(), 2);
}

#[test]
fn a_welcome_for_another_boot_or_a_hello_never_sent_is_ignored() {
    let mut harness = Harness::connected();
    let welcome = harness.next_welcome(&simple_role());
    assert_eq!(harness.tell(&altered!(welcome, boot = BOOT + 1)), []);
    assert_eq!(harness.tell(&altered!(welcome, hello_sent_at = harness.now.after(1))), []);
    assert_eq!(harness.tell(&welcome), [joined(true)]);
}

#[test]
fn a_repeated_or_overtaken_welcome_leaves_the_session_alone() {
    let mut harness = Harness::connected();
    let overtaken = harness.next_welcome(&simple_role());
    harness.run_for(SECOND_US / 4);
    let current = harness.next_welcome(&simple_role());
    assert_eq!(harness.tell(&current), [joined(true)]);
    assert_eq!([harness.tell(&current), harness.tell(&overtaken)], [[], []]);
    assert_eq!(slots_of(&harness.run_slots(1)), [1]);
}

#[test]
fn hellos_go_on_until_the_last_one_is_answered() {
    let mut harness = Harness::connected();
    let slow = harness.next_welcome(&simple_role());
    harness.run_for(SECOND_US / 4);
    assert_eq!(harness.tell(&slow), [joined(true)]);
    harness.run_for(SECOND_US / 2);
    assert_eq!(harness.hellos().len(), 3);
}

#[test]
fn a_reconnection_within_one_tick_of_the_clock_is_still_welcomed() {
    let mut harness = Harness::joined(&simple_role());
    harness.device.handle_disconnected();
    harness.device.handle_connected(harness.now);
    harness.run_for(1000);
    assert_eq!(harness.welcome(&simple_role()), [joined(false)]);
}

#[test]
fn one_hello_can_bring_the_roles_of_several_tasks() {
    let mut harness = Harness::around(Device::new(Heap, Capacity::HOST, BOOT), 0);
    harness.welcome(&simple_role());
    let other = TaskId::of("other");
    let mut gateway = Harness::connected();
    let events = harness.tell(&altered!(gateway.next_welcome(&simple_role()), task = other));
    assert_eq!(events, [Event::Joined { channel: other.into(), new_role: true }]);
    harness.envelopes = 0;
    assert_eq!((harness.run_slots(3).len(), harness.envelopes), (3, 6));
}

/// Checks that both the driver and the gateway are told.
#[track_caller]
fn assert_declined<S: Storage>(
    harness: &mut Harness<S>,
    welcome: FromGateway<'_>,
    refusal: Refusal,
) {
    assert_eq!(harness.tell(&welcome), [Event::Declined(refusal)]);
    assert_eq!(harness.control.last(), Some(&FromDevice::Decline { task: task(), refusal }));
    assert_eq!(harness.run_slots(3), []);
}

#[test]
fn a_role_that_the_device_cannot_take_is_declined_with_the_reason() {
    let large = role(100, &[&["a", "b", "c", "d"]]);
    let needed_bytes = large.memory_bytes(Capacity::BOARD);
    let timeless = Role { schedule: Schedule { period_us: 0, ..SCHEDULE }, ..simple_role() };
    for (role, refusal) in [
        (timeless, Refusal::Unsupported),
        (role(1, &[&["a"]]), Refusal::Unsupported),
        (role(2, &[]), Refusal::Unsupported),
        (role(2, &[&[]]), Refusal::Unsupported),
        (large, Refusal::TooLarge { needed_bytes, free_bytes: Capacity::BOARD.memory_bytes }),
        (role(2, &[&["a"], &["b", "absent"]]), Refusal::NoSuchSensor { feature: 2 }),
        (role(2, &[&["a"; 14]]), Refusal::PacketTooSmall),
    ] {
        let mut harness = Harness::connected();
        let welcome = harness.next_welcome(&role);
        assert_declined(&mut harness, welcome, refusal);
    }
}

#[test]
fn a_later_version_or_an_unreadable_role_is_declined() {
    let later = |harness: &mut Harness| altered!(harness.next_welcome(&simple_role()), version = 2);
    let unreadable = |harness: &mut Harness| harness.next_welcome(&"no role");
    for make_welcome in [later, unreadable] {
        let mut harness = Harness::connected();
        let welcome = make_welcome(&mut harness);
        assert_declined(&mut harness, welcome, Refusal::Unsupported);
    }
}

#[test]
fn more_sites_than_an_arena_has_places_are_declined() {
    let mut memory = [0; 2000];
    let mut harness =
        Harness::around(Device::new(Arena::<1>::new(&mut memory), Capacity::BOARD, BOOT), 0);
    let welcome = harness.next_welcome(&role(2, &[&["a"], &["b"]]));
    assert_declined(&mut harness, welcome, Refusal::StorageSpent);
}

#[test]
fn declining_a_new_role_silences_the_old_one_until_it_is_given_again() {
    let mut harness = Harness::joined(&simple_role());
    let refusal = Refusal::NoSuchSensor { feature: 0 };
    assert_eq!(harness.rejoin(&role(2, &[&["absent"]])), [Event::Declined(refusal)]);
    harness.envelopes = 0;
    harness.run_slots(20);
    assert_eq!(harness.envelopes, 0);
    assert_eq!(harness.rejoin(&simple_role()), [joined(false)]);
    assert_eq!(harness.run_slots(1).len(), 1);
}
