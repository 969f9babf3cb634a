//! All of a chain that outlives a process: for each source, its recent items, their labels, and
//! the examples that its operating point is learned from.
//!
//! It changes only by [`HistoryEntry`]s and labels, which are stored. Queues and payloads never
//! are.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_core::snapshot::{Restored, require};
use minicbor::{Decode, Encode};

use super::ItemOutcome;
use super::counts::ItemCounts;
use super::labels::ItemLabels;
use super::sample::LabelledItem;
use crate::kinds::chain::planner::ScoredItem;
use crate::kinds::chain::settings::{AUDITS, ChainSettings};
use crate::labels::{Action, Claim, MAX_BOOKINGS, Mark, MarkRuns, Outcome, Outcomes};
use crate::scores::{Baselines, Prediction};

/// How many examples of each kind a source keeps.
const EXAMPLES: usize = 2_000;

/// One change of a source's history. Tags are never reused.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum HistoryEntry {
    #[n(0)]
    Came {
        #[n(0)]
        run: u16,
        #[n(1)]
        serial: u32,
    },
    /// The chain is done with the item, audit and all.
    #[n(1)]
    Left(#[n(0)] ItemResult),
    /// The items before this one went to an earlier gateway, so they are not lost.
    #[n(2)]
    Resumed {
        #[n(0)]
        run: u16,
        #[n(1)]
        serial: u32,
    },
    /// The item has its decision, and goes on as an audit.
    #[n(3)]
    Audited(#[n(0)] ItemOutcome),
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct ItemResult {
    #[n(0)]
    pub outcome: ItemOutcome,
    /// How many stages the thresholds sent it to, or would have.
    #[n(1)]
    pub sent: u8,
    #[n(2)]
    pub scores: Vec<f32>,
    /// The share of items that was audited at the time.
    #[n(3)]
    pub audit: f32,
}

#[derive(Clone, Debug, Default)]
pub struct ItemRecord {
    pub truths: ItemLabels,
    /// `None` while the item is in the chain.
    pub result: Option<ItemResult>,
    /// As of when it came.
    pub guesses: Prediction,
}

/// What a history needs of the settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HistoryLimits {
    stages: usize,
    binding_stages: usize,
    window: usize,
}

impl HistoryLimits {
    pub fn of(settings: &ChainSettings) -> Self {
        Self {
            stages: settings.stages.len(),
            binding_stages: settings.binding_stages(),
            window: settings.label_window as usize,
        }
    }

    /// Examples leave out the binding stages, and the items that those stop.
    fn example(self, ItemRecord { truths, result, .. }: &ItemRecord) -> Option<ScoredItem> {
        let ItemResult { sent, scores, audit, .. } = result.as_ref()?;
        let scores = scores.get(self.binding_stages..).filter(|scores| !scores.is_empty())?;
        let of_stages = (self.binding_stages..self.stages).map(|stage| truths.of(stage as u8 + 1));
        Some(ScoredItem {
            scores: scores.to_vec(),
            sent: sent.checked_sub(self.binding_stages as u8).filter(|sent| *sent > 0)?,
            audit: *audit,
            label: truths.of(0),
            truths: if truths.has_any_of_stages() { of_stages.collect() } else { Vec::new() },
        })
    }

    fn is_complete(self, example: &ScoredItem) -> bool {
        self.binding_stages + example.scores.len() == self.stages
    }
}

#[derive(Clone, Debug, Default)]
pub struct ItemHistory {
    pub counts: ItemCounts,
    pub labels_learned: u64,
    pub(super) run: u16,
    pub(super) next_serial: u32,
    pub recent: BTreeMap<Key, ItemRecord>,
    /// The decisions of those that are still in the chain, as audits.
    pub(super) audits: BTreeMap<Key, ItemOutcome>,
    /// Labels for items that have yet to come, by subject.
    pub(super) early: BTreeMap<u8, MarkRuns>,
    /// Items with the task's label, and those with some stage's. They outlast `recent`, since
    /// labels may be rare.
    pub labelled: BTreeMap<Key, LabelledItem>,
    pub stage_labelled: BTreeMap<Key, ScoredItem>,
    /// Examples that have every score, labelled or not.
    pub fully_scored: VecDeque<ScoredItem>,
    /// Counts the changes of those three, so that it shows when a survey is out of date.
    pub revision: u64,
    pub(super) baselines: Baselines,
    /// Items whose truth has changed from one label to another, for the engine to take.
    pub relabelled: Vec<(Key, Prediction, [Option<Class>; 2])>,
}

impl ItemHistory {
    /// Whether a restored history could have been kept under these limits.
    pub fn check(&self, limits: HistoryLimits) -> Restored {
        let learned_stages = limits.stages - limits.binding_stages;
        let is_sound = |example: &ScoredItem| {
            (1..=learned_stages).contains(&example.scores.len())
                && (1..=learned_stages).contains(&example.sent.into())
                && [0, learned_stages].contains(&example.truths.len())
                && AUDITS.contains(&example.audit)
        };
        require(self.counts.is_sound() && self.labels_learned <= ItemCounts::MAX_COUNT)?;
        let results = self.recent.values().filter_map(|record| record.result.as_ref());
        require(self.stage_labelled.values().chain(&self.fully_scored).all(is_sound))?;
        let mut labelled = self.labelled.values().map(|item| &item.example);
        require(labelled.all(|item| is_sound(item) && limits.is_complete(item)))?;
        require(self.early.keys().all(|subject| usize::from(*subject) <= limits.stages))?;
        require(results.into_iter().all(|result| result.fits(limits)))
    }

    /// Whether an item has come before, as one does again in a new session.
    pub fn has_had(&self, key: Key, run: u16, serial: u32) -> bool {
        // A new run may draw the number of the last, but its keys are later.
        let is_newest = self.recent.last_key_value().is_none_or(|(newest, _)| key > *newest);
        self.is_past(run, serial) && !is_newest || self.recent.contains_key(&key)
    }

    /// Whether this item or a later one of its run has come.
    pub fn is_past(&self, run: u16, serial: u32) -> bool {
        run == self.run && self.is_behind(serial)
    }

    /// What became of a recent item, once that is settled.
    pub fn outcome(&self, key: Key) -> Option<ItemOutcome> {
        let result = self.recent.get(&key)?.result.as_ref();
        result.map(|result| result.outcome).or_else(|| self.audits.get(&key).copied())
    }

    fn is_behind(&self, serial: u32) -> bool {
        serial.wrapping_sub(self.next_serial).cast_signed() < 0
    }

    pub fn is_blank(&self) -> bool {
        self.recent.is_empty()
    }

    pub fn enter(&mut self, key: Key, entry: HistoryEntry, limits: HistoryLimits) -> Restored {
        match entry {
            HistoryEntry::Came { run, serial } => self.admit(key, run, serial, limits),
            HistoryEntry::Resumed { run, serial } => (self.run, self.next_serial) = (run, serial),
            HistoryEntry::Audited(outcome) => _ = self.audits.insert(key, outcome),
            HistoryEntry::Left(result) if result.fits(limits) => self.close(key, result, limits),
            HistoryEntry::Left(_) => return require(false),
        }
        Ok(())
    }

    fn admit(&mut self, key: Key, run: u16, serial: u32, limits: HistoryLimits) {
        let goes_on = std::mem::replace(&mut self.run, run) == run && !self.is_behind(serial);
        let expected = if goes_on { self.next_serial } else { 0 };
        self.counts.miss(serial.wrapping_sub(expected));
        self.next_serial = serial.wrapping_add(1);
        let mut truths = ItemLabels::default();
        for (subject, early) in &mut self.early {
            let mark = early.get(key);
            if !mark.is_blank() {
                *truths.mark(*subject) = mark;
            }
            // The newest item may be dated by a wrong clock, so an early label is dropped only with
            // the oldest.
            early.take_before(self.recent.keys().next().map_or(Key(0), |oldest| key.min(*oldest)));
            early.make_room(MAX_BOOKINGS, key);
        }
        self.recent
            .insert(key, ItemRecord { truths, result: None, guesses: self.baselines.guess() });
        while self.recent.len() > limits.window {
            // Those from the future were made by a clock that has been set back since.
            let ahead = self.recent.range(key.next()..).rev();
            let closed = ahead.chain(&self.recent).find(|(_, record)| record.result.is_some());
            let Some((&oldest, _)) = closed else { break };
            self.recent.remove(&oldest);
        }
    }

    fn close(&mut self, key: Key, result: ItemResult, limits: HistoryLimits) {
        self.audits.remove(&key);
        let Some(record) = self.recent.get_mut(&key).filter(|it| it.result.is_none()) else {
            return;
        };
        self.counts.count(result.outcome);
        record
            .truths
            .of(0)
            .into_iter()
            .for_each(|truth| self.counts.add_label(result.outcome, truth));
        self.labels_learned += record.truths.mark_learned();
        record.result = Some(result);
        if let Some(example) = limits.example(record).filter(|example| limits.is_complete(example))
        {
            if self.fully_scored.len() >= EXAMPLES {
                self.fully_scored.pop_front();
            }
            self.fully_scored.push_back(ScoredItem { label: None, truths: Vec::new(), ..example });
            self.revision += 1;
        }
        self.reveal(key, None);
        self.update_examples(key, limits);
    }

    /// The truth about a closed item was `before`, and may be another now.
    fn reveal(&mut self, key: Key, before: Option<Class>) {
        let newest = self.recent.last_key_value().map_or(key, |(newest, _)| *newest);
        let Some(record) = self.recent.get(&key).filter(|it| it.truths.whole().class() != before)
        else {
            return;
        };
        let labels = [before, record.truths.whole().class()];
        self.baselines.reveal(key, newest, labels);
        self.relabelled.extend(record.prediction().map(|prediction| (key, prediction, labels)));
    }

    /// Makes an example of a record, if a search can use it, in place of any that it was before.
    fn update_examples(&mut self, key: Key, limits: HistoryLimits) {
        let Some(example) = self.recent.get(&key).and_then(|it| limits.example(it)) else { return };
        let newest = self.recent.last_key_value().map_or(key, |(newest, _)| *newest);
        if self.labelled.get(&key).and_then(|item| item.example.label) != example.label {
            self.labelled.remove(&key);
            let stages = limits.stages - limits.binding_stages;
            let turn = fastrand::Rng::with_seed(key.0).u16(..).into();
            let item = |label| {
                LabelledItem::of(example.scores.clone(), label, stages, &self.labelled, turn)
            };
            if let Some(item) = example.label.and_then(item) {
                keep(&mut self.labelled, key, item, newest);
            }
            self.revision += 1;
        }
        if !example.truths.is_empty() {
            keep(&mut self.stage_labelled, key, example, newest);
            self.revision += 1;
        } else if self.stage_labelled.remove(&key).is_some() {
            self.revision += 1;
        }
    }

    pub fn label(
        &mut self,
        keys: Range<Key>,
        subject: u8,
        claim: Claim,
        limits: HistoryLimits,
    ) -> Outcomes {
        let (mut outcomes, mut changed) = (Outcomes::default(), Vec::new());
        for (key, ItemRecord { truths, result, .. }) in self.recent.range_mut(keys.clone()) {
            let Some(ItemResult { outcome, .. }) = *result else {
                outcomes.add(truths.mark(subject).reserve(claim));
                continue;
            };
            let (before, whole) = (truths.of(subject), truths.whole().class());
            let (label_outcome, new_class) =
                truths.mark(subject).settle(claim, Mark::MOST_TRAININGS);
            outcomes.add(label_outcome);
            self.labels_learned += u64::from(new_class.is_some());
            if truths.of(subject) != before {
                changed.push((*key, whole));
                if subject == 0 {
                    before.into_iter().for_each(|truth| self.counts.remove_label(outcome, truth));
                    truths
                        .of(0)
                        .into_iter()
                        .for_each(|truth| self.counts.add_label(outcome, truth));
                }
            }
        }
        for (key, before) in changed {
            self.reveal(key, before);
            self.update_examples(key, limits);
        }
        let (oldest, newest) = (self.recent.keys().next(), self.recent.keys().next_back());
        let ahead = newest.map_or(keys.start, |newest| newest.next().max(keys.start))..keys.end;
        if !ahead.is_empty() && claim.action != Action::Assume {
            // How many items it will reach is not known, so it counts once.
            let early = self.early.entry(subject).or_default();
            outcomes.add(early.reserve(ahead, claim, MAX_BOOKINGS).summary());
        } else if outcomes.is_empty() {
            let is_let_go = self.recent.len() >= limits.window && Some(&keys.start) < oldest;
            outcomes.add(if is_let_go { Outcome::Expired } else { Outcome::Unknown });
        }
        outcomes
    }

    /// The chain has lost what was in it. Ends the audits, and returns the undecided items.
    pub fn interrupt(&mut self, limits: HistoryLimits) -> BTreeSet<Key> {
        while let Some((key, outcome)) = self.audits.pop_first() {
            self.close(key, ItemResult { outcome, ..ItemResult::default() }, limits);
        }
        let open = self.recent.iter().filter(|(_, record)| record.result.is_none());
        open.map(|(key, _)| *key).collect()
    }

    /// Its counts and the truth about its items, for stages whose scores mean something else.
    pub fn without_scores(mut self) -> Self {
        for record in self.recent.values_mut() {
            record.truths.forget_stages();
            record.result.iter_mut().for_each(|it| (it.sent, it.scores) = (0, Vec::new()));
        }
        self.early.retain(|subject, _| *subject == 0);
        Self {
            labelled: BTreeMap::new(),
            stage_labelled: BTreeMap::new(),
            fully_scored: VecDeque::new(),
            ..self
        }
    }
}

/// Makes room by dropping the oldest or, first, any from beyond the `newest` item's time.
fn keep<T>(examples: &mut BTreeMap<Key, T>, key: Key, example: T, newest: Key) {
    examples.insert(key, example);
    if examples.len() > EXAMPLES {
        match examples.last_entry().filter(|last| *last.key() > newest) {
            Some(ahead) => _ = ahead.remove(),
            None => _ = examples.pop_first(),
        }
    }
}

impl ItemResult {
    fn fits(&self, limits: HistoryLimits) -> bool {
        self.scores.len().max(self.sent.into()) <= limits.stages
            && (self.scores.is_empty() || AUDITS.contains(&self.audit))
    }
}
