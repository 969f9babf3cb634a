//! What a device does with packets that it cannot use.

use super::harness::*;
use crate::device::machine::{Device, Event};
use crate::garbage::damaged_versions;
use crate::kinds::fusion::Down;
use crate::learn::{Class, Gate, GateForm};
use crate::storage::Heap;
use crate::time::Key;
use crate::wire::{Capacity, Channel, Floats, ReadingCounts, SessionMessage, to_vec};

const FIRST: Key = Key(START + 1);
const LATER_MESSAGE: (u16, &str) = (1000, "later");

fn after_one_slot() -> Harness {
    let mut harness = Harness::joined(&simple_role());
    harness.run_slots(1);
    harness
}

fn gated_route(moments: &[f32]) -> Down<'_> {
    let gate = Gate { form: GateForm::Bayes, prior: 0.5, moments: Floats::of(moments) };
    Down::Route { seat: 0, cut: 2.0, gate: Some(gate) }
}

#[test]
fn an_unknown_tag_is_skipped_and_counted_and_its_neighbours_are_read() {
    let mut harness = after_one_slot();
    assert_eq!(harness.tell(&LATER_MESSAGE), []);
    harness.queue(FIRST, &LATER_MESSAGE);
    harness.label(FIRST);
    assert_eq!((harness.device.unknown(), harness.device.malformed()), (2, 0));
    assert!(harness.run_slots(1)[0].vote.is_some());
}

#[test]
fn garbage_is_counted_and_changes_nothing() {
    let mut harness = after_one_slot();
    let before = harness.snapshot();
    for channel in [Channel::CONTROL, task().into()] {
        for packet in [&b""[..], b"{\"key\":1}", &[0xff; 40], &[0x81; 100_000]] {
            harness.inject(channel, packet);
        }
    }
    assert_eq!((harness.device.unknown(), harness.device.malformed()), (0, 8));
    assert_eq!(harness.snapshot(), before);
    assert_eq!(slots_of(&harness.run_slots(1)), [2]);
}

#[test]
fn a_message_that_does_not_fit_the_role_is_counted_and_changes_nothing() {
    let mut harness = after_one_slot();
    harness.send(FIRST, &Down::Label { class: Class(2) });
    harness.send(FIRST, &Down::Route { seat: 1, cut: 2.0, gate: None });
    harness.send(FIRST, &gated_route(&[1.0; 8]));
    harness.send(FIRST, &SessionMessage::Time { asked_at: harness.now.after(1), unix_us: 0 });
    harness.send(
        FIRST,
        &SessionMessage::Heartbeat { counts: ReadingCounts::default(), asked_at: None },
    );
    assert_eq!(harness.device.malformed(), 5);
    assert_eq!(harness.run_slots(1), after_one_slot().run_slots(1));
}

/// Whatever went before, the next handshake must bring the device back to work.
#[track_caller]
fn assert_recovers(mut harness: Harness, packet: &[u8]) {
    harness.run_for(10);
    while harness.device.poll_event().is_some() {}
    let events = harness.rejoin(&simple_role());
    assert!(
        matches!(
            events[..],
            [Event::Joined { .. }] | [Event::RoleChanged { .. }, Event::Joined { .. }]
        ),
        "{events:?} after {packet:02x?}"
    );
    let votes = harness.run_slots(2);
    assert!(!votes.is_empty() && votes.len() <= 3, "{votes:?} after {packet:02x?}");
}

#[test]
fn a_device_recovers_from_any_damaged_welcome() {
    let valid = to_vec(&Harness::connected().next_welcome(&simple_role()));
    for packet in damaged_versions(&valid) {
        let capacity = Capacity { memory_bytes: 1 << 20, ..Capacity::BOARD };
        let mut harness = Harness::around(Device::new(Heap, capacity, BOOT), 0);
        harness.inject(Channel::CONTROL, &packet);
        assert_recovers(harness, &packet);
    }
}

#[test]
fn a_device_recovers_from_any_damaged_envelope() {
    let mut sender = after_one_slot();
    sender.queue(FIRST, &Down::Label { class: Class(1) });
    sender.queue(FIRST, &gated_route(&[0.0, 1.0, 2.0, 1.0]));
    sender.queue(FIRST, &SessionMessage::Time { asked_at: sender.now, unix_us: sender.unix_us() });
    for packet in damaged_versions(&sender.next_envelope().unwrap()) {
        let mut harness = after_one_slot();
        harness.inject(task().into(), &packet);
        harness.run_slots(2);
        assert_recovers(harness, &packet);
    }
}
