//! Stored steps that have a good checksum, and that no gateway wrote.

use fogline_core::RestoreError;
use fogline_core::snapshot::{Format, Restored};
use fogline_core::wire::{List, to_vec};
use fogline_engine::runner::RecoveredTask;
use fogline_engine::task::Step;
use minicbor::bytes::ByteSlice;

use super::*;

/// Applies one step to a task that is deciding.
fn redo(unix_us: u64, step: Step<'_>) -> Restored {
    let folder = folder();
    let mut rig = start("", &folder, 0);
    rig.play(rows(0..2));
    let encoded = to_vec(&(unix_us.cast_signed(), step));
    let sealed = Format { name: "records", version: 1 }
        .seal_to_vec(|out| out.put(<&ByteSlice>::from(&encoded[..])));
    RecoveredTask::open(&rig.gateway().snapshot(0)).unwrap().redo(&sealed)
}

#[test]
fn a_step_at_the_end_of_time_is_refused() {
    let absent = List::of(&[]);
    assert_eq!(redo(u64::MAX, Step::Advance { absent }), Err(RestoreError::Mismatch));
    let jump = Step::ClockJump { before_us: u64::MAX, absent };
    assert_eq!(redo(0, jump), Err(RestoreError::Mismatch));
}

#[test]
fn a_clock_jump_after_a_stall_of_ages_does_not_decide_every_slot_of_it() {
    assert_eq!(redo(0, Step::ClockJump { before_us: 1 << 61, absent: List::of(&[]) }), Ok(()));
}
