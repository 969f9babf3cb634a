//! A role's memory is known beforehand, to the word.

use super::harness::*;
use crate::device::machine::{Device, Event};
use crate::kinds::Role;
use crate::storage::Arena;
use crate::wire::{Capacity, Refusal, TaskId};

/// Welcomes a board whose arena has so many bytes, and lets it learn if it joins.
fn offer(role: &Role<'_>, arena_bytes: u32) -> Vec<Event> {
    let mut memory = vec![0; arena_bytes as usize / size_of::<u64>()];
    let device = Device::new(Arena::<2>::new(&mut memory), Capacity::BOARD, BOOT);
    let mut bench = Bench::around(device, 0);
    let events = bench.welcome(role);
    if events == [joined(true)] {
        assert!(bench.teach(150).last().unwrap().vote.is_some());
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
    let mut bench = Bench::joined(&wide);
    let welcome = altered!(bench.next_welcome(&wide), task = TaskId::of("other"));
    let free_bytes = Capacity::BOARD.memory_bytes - needed_bytes;
    assert_eq!(
        bench.tell(&welcome),
        [Event::Declined(Refusal::TooLarge { needed_bytes, free_bytes })]
    );
}
