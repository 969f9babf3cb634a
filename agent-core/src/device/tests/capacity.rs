//! A role's memory is known beforehand, to the word.

use super::harness::*;
use super::policies::role_of;
use crate::device::machine::{Device, Event};
use crate::kinds::Role;
use crate::kinds::fusion::Policy;
use crate::storage::Arena;
use crate::time::Key;
use crate::wire::{Capacity, Refusal, TaskId};

/// Welcomes a board whose arena has so many bytes, and lets it learn if it joins.
fn offer(role: &Role<'_>, arena_bytes: u32) -> Vec<Event> {
    let mut memory = vec![0; arena_bytes as usize / size_of::<u64>()];
    let device = Device::new(Arena::<2>::new(&mut memory), Capacity::BOARD, BOOT);
    let mut harness = Harness::around(device, 0);
    let events = harness.welcome(role);
    if events == [joined(true)] {
        assert!(harness.teach(150).last().unwrap().vote.is_some());
    }
    events
}

#[test]
fn an_arena_of_exactly_the_roles_memory_suffices_and_one_word_less_does_not() {
    for role in [simple_role(), role(5, &[&["a", "b", "c"]]), role(3, &[&["a"], &["b", "c"]])] {
        let bytes = role.memory_bytes(Capacity::BOARD);
        assert_eq!(offer(&role, bytes), [joined(true)]);
        assert_eq!(offer(&role, bytes - 8), [Event::Declined(Refusal::StorageSpent)]);
    }
}

#[test]
fn a_board_takes_8_features_and_6_classes_or_4_and_11() {
    const LONG_NAME: &str = "acceleration_x_mean";
    for role in [role(6, &[&[LONG_NAME; 8]]), role(11, &[&[LONG_NAME; 4]])] {
        assert_eq!(offer(&role, Capacity::BOARD.memory_bytes), [joined(true)]);
    }
}

#[test]
fn a_second_task_gets_only_the_memory_that_the_first_leaves() {
    let wide = role(6, &[&["a"; 4]]);
    let needed_bytes = wide.memory_bytes(Capacity::BOARD);
    let mut harness = Harness::joined(&wide);
    let welcome = altered!(harness.next_welcome(&wide), task = TaskId::of("other"));
    let free_bytes = Capacity::BOARD.memory_bytes - needed_bytes;
    assert_eq!(
        harness.tell(&welcome),
        [Event::Declined(Refusal::TooLarge { needed_bytes, free_bytes })]
    );
}

/// The firmware's tests work out the life of a micro:bit's flash from this size.
#[test]
fn a_snapshot_of_the_widest_roles_of_a_board_fits_11_kb_with_its_header() {
    const NAMES: [&str; 16] = ["feature_1"; 16];
    let fits = |role: &Role<'_>| role.fit(Capacity::BOARD, Capacity::BOARD.memory_bytes).is_ok();
    let mut longest = 0;
    for policy in [Policy::Forward, Policy::Votes { private: false }] {
        for features in 1..=NAMES.len() {
            let roles = (2..=u8::MAX).map(|classes| role_of(policy, classes, &NAMES[..features]));
            let Some(role) = roles.take_while(fits).last() else { continue };
            let mut harness = Harness::joined(&role);
            for slot in 1..=10 {
                harness.run_slots(1);
                harness.label(Key(START + slot));
            }
            // Every record that it keeps awaits a label, and the spool fills.
            harness.device.handle_disconnected();
            harness.run_slots(1_100);
            longest = longest.max(harness.snapshot().len());
        }
    }
    assert!((10 << 10..=(11 << 10) - 16).contains(&longest), "{longest}");
}
