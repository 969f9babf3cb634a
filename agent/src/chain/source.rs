//! One source's items on their own device: through its first stages, and out to the gateway.
//!
//! They go one at a time and in order. One that is dropped here leaves a gap in the serial
//! numbers, which the gateway counts against the source.

use std::collections::VecDeque;

use bytes::Bytes;
use fastrand::Rng;
use fogline_core::Key;
use fogline_core::kinds::chain::{
    ChainRole, ItemMessage, PayloadSender, Scored, SourceRole, StageFault, Up,
};
use fogline_core::time::SECOND_US;
use fogline_host::stages::StageInput;
use fogline_host::wording::quoted;

use crate::feeds::Captured;

/// Of each of a source's two queues. Past either limit, the oldest item is dropped.
const MAX_ITEMS: usize = 1_024;
const MAX_BYTES: usize = 32 << 20;
/// A key runs no further ahead of the clock, or the gateway would refuse it.
const MAX_LEAD_US: u64 = SECOND_US;

/// What has become of a source's items on their device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceCounts {
    pub captured: u64,
    /// For their age, or from a full queue.
    pub dropped: u64,
    pub unsent: u64,
}

/// The rate and thresholds that the gateway has set for a source.
#[derive(Clone, Debug)]
pub(super) struct Tuning {
    pub rate: f64,
    pub thresholds: Vec<f32>,
    pub audit: f32,
    pub binding_stages: u8,
}

struct HeldItem {
    key: Key,
    item: ItemMessage,
    payload: Bytes,
}

#[derive(Default)]
struct Backlog {
    items: VecDeque<HeldItem>,
    bytes: usize,
    dropped: u64,
}

impl Backlog {
    fn push(&mut self, held: HeldItem) {
        self.bytes += held.payload.len();
        self.items.push_back(held);
        while self.items.len() > MAX_ITEMS || self.bytes > MAX_BYTES {
            self.pop();
            self.dropped += 1;
        }
    }

    fn pop(&mut self) -> Option<HeldItem> {
        self.items.pop_front().inspect(|held| self.bytes -= held.payload.len())
    }

    /// The oldest that was captured at `fresh` or later.
    fn pop_since(&mut self, fresh: Key) -> Option<HeldItem> {
        loop {
            match self.pop()? {
                held if held.key >= fresh => return Some(held),
                _ => self.dropped += 1,
            }
        }
    }
}

pub(super) struct SourceTask {
    pub role: SourceRole,
    /// It captures nothing until it has one.
    pub tuning: Option<Tuning>,
    run: u16,
    rng: Rng,
    captured: u64,
    last_key: Key,
    unscored: Backlog,
    /// The item in the source's own stages, and whether one is scoring it now.
    current: Option<(HeldItem, bool)>,
    unsent: Backlog,
}

impl SourceTask {
    pub fn new(role: SourceRole, mut rng: Rng) -> Self {
        Self {
            role,
            tuning: None,
            // Smaller numbers would encode shorter, and make traffic depend on luck.
            run: rng.u16(256..),
            rng,
            captured: 0,
            last_key: Key(0),
            unscored: Backlog::default(),
            current: None,
            unsent: Backlog::default(),
        }
    }

    pub fn counts(&self) -> SourceCounts {
        let queued = self.unscored.items.len() + self.unsent.items.len();
        SourceCounts {
            captured: self.captured,
            dropped: self.unscored.dropped + self.unsent.dropped,
            unsent: queued as u64 + u64::from(self.current.is_some()),
        }
    }

    /// Takes an item, or the cause for which one was lost, and returns its key.
    pub fn capture(&mut self, unix_us: u64, captured: Result<Captured, String>) -> Key {
        let age_us = captured.as_ref().map_or(0, |captured| captured.age_us);
        let key = Key(unix_us.saturating_sub(age_us));
        // Keys rise, unless the gateway's clock has been set back.
        let is_tie =
            self.last_key.0.checked_sub(key.0).is_some_and(|by| by < self.role.deadline_us)
                && self.last_key.0.saturating_sub(unix_us) < MAX_LEAD_US;
        self.last_key = if is_tie { self.last_key.next() } else { key };
        let mut item = ItemMessage {
            source: self.role.source,
            run: self.run,
            serial: self.captured as u32,
            is_audited: self.tuning.as_ref().is_some_and(|tuning| self.rng.f32() < tuning.audit),
            ..ItemMessage::default()
        };
        self.captured += 1;
        let mut payload = Bytes::new();
        match captured {
            Ok(captured) => (item.readings, payload) = (captured.readings, captured.payload),
            Err(cause) => item.trouble = Some(StageFault::brief(cause)),
        }
        self.unscored.push(HeldItem { key: self.last_key, item, payload });
        self.last_key
    }

    /// The stage that an item is waiting for. Those that need none here move on meanwhile.
    pub fn wanted_stage(&mut self, unix_us: u64, chain: &ChainRole) -> Option<u8> {
        loop {
            if self.current.is_none() {
                self.current = Some((self.unscored.pop_since(self.fresh(unix_us))?, false));
            }
            let (HeldItem { item, .. }, is_being_scored) = self.current.as_ref()?;
            let (stage, continues) = (item.scores.len() as u8, self.continues(item));
            if *is_being_scored {
                return None;
            } else if continues && stage < chain.stages_on_source {
                return Some(stage);
            }
            let (mut held, _) = self.current.take()?;
            if !continues {
                (held.item.readings, held.item.text) = (Vec::new(), None);
            }
            if !(continues && chain.sends_payloads) {
                held.payload = Bytes::new();
            }
            held.item.payload_bytes = held.payload.len() as u32;
            self.unsent.push(held);
        }
    }

    fn continues(&self, item: &ItemMessage) -> bool {
        let binding_stages = self.tuning.as_ref().map_or(0, |tuning| tuning.binding_stages);
        item.trouble.is_none()
            && item.stopped_at.is_none_or(|stage| item.is_audited && stage >= binding_stages)
    }

    fn fresh(&self, unix_us: u64) -> Key {
        Key(unix_us.saturating_sub(self.role.deadline_us))
    }

    /// Hands the waiting item to its stage, which reads the features at these places.
    pub fn start_work(&mut self, inputs: &[usize]) -> Option<(Key, StageInput)> {
        let (HeldItem { key, item, payload }, is_being_scored) = self.current.as_mut()?;
        *is_being_scored = true;
        let reading = |&input: &usize| item.readings.get(input).copied().unwrap_or(f32::NAN);
        let work = StageInput {
            source: item.source,
            readings: inputs.iter().map(reading).collect(),
            payload: payload.clone(),
            text: item.text.clone(),
        };
        Some((*key, work))
    }

    /// Takes what the stage made of it.
    pub fn finish_work(&mut self, outcome: Result<Scored, StageFault>, chain: &ChainRole) {
        let Some((HeldItem { item, .. }, is_being_scored)) = &mut self.current else { return };
        *is_being_scored = false;
        let stage = item.scores.len();
        let Scored { score, text } = match outcome {
            Ok(scored) => scored,
            Err(StageFault { cause, .. }) => {
                let name = quoted(chain.stages.get(stage).map_or("", |stage| &stage.name));
                return item.trouble =
                    Some(StageFault::brief(format_args!("stage {name}: {cause}")));
            }
        };
        let threshold = self.tuning.as_ref().and_then(|tuning| tuning.thresholds.get(stage));
        if threshold.is_some_and(|threshold| score < *threshold) {
            item.stopped_at.get_or_insert(stage as u8);
        }
        item.scores.push(score);
        item.text = text.or(item.text.take());
    }

    /// The next item for the gateway that can still be of use.
    pub fn poll_sender(&mut self, unix_us: u64) -> Option<PayloadSender<Up, Bytes>> {
        let HeldItem { key, item, payload } = self.unsent.pop_since(self.fresh(unix_us))?;
        Some(PayloadSender::new(item.source, key, Up::Item(item), payload))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON_US: u64 = 1_800_000_000 * SECOND_US;

    fn source() -> SourceTask {
        let role = SourceRole { deadline_us: 60 * SECOND_US, ..SourceRole::default() };
        SourceTask::new(role, Rng::with_seed(1))
    }

    fn capture(source: &mut SourceTask, unix_us: u64) -> u64 {
        let item = Captured { readings: vec![1.0], payload: Bytes::new(), age_us: 0 };
        source.capture(unix_us, Ok(item)).0
    }

    #[test]
    fn keys_rise_through_a_small_step_of_the_clock_and_follow_a_large_one_back() {
        let (mut source, set_back_us) = (source(), NOON_US - 30 * SECOND_US);
        let keys =
            [NOON_US, NOON_US, NOON_US - 500, set_back_us].map(|at| capture(&mut source, at));
        assert_eq!(keys, [NOON_US, NOON_US + 1, NOON_US + 2, set_back_us]);
    }

    #[test]
    fn every_item_is_sent_or_counted_as_dropped_or_unsent() {
        let (mut source, later_us) = (source(), NOON_US + 100 * SECOND_US);
        (0..1_030).for_each(|_| _ = capture(&mut source, NOON_US));
        assert_eq!(source.counts(), SourceCounts { captured: 1_030, dropped: 6, unsent: 1_024 });
        (0..3).for_each(|_| _ = capture(&mut source, later_us));
        assert_eq!(source.wanted_stage(later_us, &ChainRole::default()), None);
        assert!(source.poll_sender(later_us).is_some());
        assert_eq!(source.counts(), SourceCounts { captured: 1_033, dropped: 1_030, unsent: 2 });
    }
}
