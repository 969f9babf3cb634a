//! The items that sources keep until they are decided.
//!
//! Queues are never stored. So a source sends its undecided items again in each session, in order
//! and ahead of any new one, and is told in batches which it can let go.

use std::collections::{BTreeMap, BTreeSet};

use fogline_core::Key;
use fogline_core::delivery::Delivery;
use fogline_core::kinds::chain::{Down, ItemMessage, SerialRange};
use fogline_core::time::SECOND_US;

use super::ChainEngine;
use crate::devices::Rejection;
use crate::kinds::chain::items::{HistoryEntry, ItemOutcome, ItemResult};
use crate::task::Context;

/// A source is told of this many decisions at once, or else a while after the first.
const BATCH_ITEMS: usize = 256;
/// Pictures fill a source's memory, and their files wait to be deleted.
const PICTURES_DELAY_US: u64 = SECOND_US;
const READINGS_DELAY_US: u64 = 5 * SECOND_US;

/// What the gateway knows of the items that one source keeps. None of it is stored.
#[derive(Default)]
pub(super) struct KeptItems {
    /// The run that has said that it keeps its items. An earlier release never does.
    run: Option<u16>,
    /// The serial of the last item that it is sending again, until that has come.
    resends_through: Option<u32>,
    /// The items that were in the chain when the gateway stopped, and have not come again.
    pub interrupted: BTreeSet<Key>,
    /// The serials of that run's items in the chain.
    undecided: BTreeMap<Key, u32>,
    /// Those that it has yet to be told of, and when that is due.
    done: BTreeSet<u32>,
    due_us: Option<u64>,
}

impl KeptItems {
    pub fn is_resent(&self, item: &ItemMessage) -> bool {
        let is_within = |last: u32| last.wrapping_sub(item.serial).cast_signed() >= 0;
        self.run == Some(item.run) && self.resends_through.is_some_and(is_within)
    }

    /// Has the source told once the item is decided.
    pub fn watch(&mut self, key: Key, item: &ItemMessage) {
        if self.run == Some(item.run) {
            self.undecided.insert(key, item.serial);
        }
    }

    fn poll_done(&mut self, source: u16, now_us: u64) -> Option<Down> {
        self.due_us.take_if(|due_us| *due_us <= now_us)?;
        let mut serials = Vec::<SerialRange>::new();
        for serial in std::iter::from_fn(|| self.done.pop_first()).take(BATCH_ITEMS) {
            match serials.last_mut() {
                Some(range) if range.last + 1 == serial => range.last = serial,
                _ => serials.push(SerialRange { first: serial, last: serial }),
            }
        }
        self.due_us = (!self.done.is_empty()).then_some(now_us);
        Some(Down::Done { source, run: self.run?, serials })
    }
}

impl ChainEngine {
    pub(super) fn handle_keeping(
        &mut self,
        member: usize,
        (source, run): (usize, u16),
        resends_through: Option<u32>,
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        self.tunings.get(source).filter(|it| it.member == member).ok_or(Rejection::Misaddressed)?;
        let kept = &mut self.kept[source];
        if kept.run.replace(run) != Some(run) {
            (kept.undecided, kept.done, kept.due_us) = Default::default();
        }
        kept.resends_through = resends_through;
        if resends_through.is_none() {
            self.end_resending(source, context);
        }
        Ok(())
    }

    /// An item has been taken, or found to be a repeat.
    pub(super) fn follow_resending(
        &mut self,
        source: usize,
        serial: u32,
        context: &mut Context<'_>,
    ) {
        let is_more_to_come = |last: u32| last.wrapping_sub(serial).cast_signed() > 0;
        if self.kept[source].resends_through.is_some_and(|last| !is_more_to_come(last)) {
            self.end_resending(source, context);
        }
    }

    fn end_resending(&mut self, source: usize, context: &mut Context<'_>) {
        self.kept[source].resends_through = None;
        self.lose_interrupted(source, context);
    }

    /// Counts the interrupted items as lost, since their source no longer has them.
    pub(super) fn lose_interrupted(&mut self, source: usize, context: &mut Context<'_>) {
        for key in std::mem::take(&mut self.kept[source].interrupted) {
            self.enter(source, key, HistoryEntry::Left(ItemResult::default()), context);
        }
    }

    /// Has an item's source told of its decision. Nobody has seen a lost item, so its file must stay.
    pub(super) fn note_done(&mut self, source: usize, key: Key, outcome: ItemOutcome, now_us: u64) {
        let kept = &mut self.kept[source];
        let Some(serial) = kept.undecided.remove(&key).filter(|_| outcome != ItemOutcome::Lost)
        else {
            return;
        };
        kept.done.insert(serial);
        let has_pictures = self.settings.stages.iter().any(|stage| stage.needs_payload);
        let delay_us = if has_pictures { PICTURES_DELAY_US } else { READINGS_DELAY_US };
        let due_us = if kept.done.len() >= BATCH_ITEMS { now_us } else { now_us + delay_us };
        kept.due_us = Some(kept.due_us.map_or(due_us, |earlier_us| earlier_us.min(due_us)));
    }

    pub(super) fn send_done(&mut self, context: &mut Context<'_>) {
        let now = context.now.instant;
        for ((source, kept), tuning) in (0..).zip(&mut self.kept).zip(&self.tunings) {
            while let Some(done) = kept.poll_done(source, now.as_micros()) {
                context.link(tuning.member).send(now, Delivery::Reliable, Key(0), &done);
            }
        }
    }

    pub(super) fn next_done_us(&self) -> Option<u64> {
        self.kept.iter().filter_map(|kept| kept.due_us).min()
    }
}
