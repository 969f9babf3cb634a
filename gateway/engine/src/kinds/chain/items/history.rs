//! All of a chain that outlives a process: for each source, its recent items, and the
//! examples that its operating point is learned from.
//!
//! It changes only by [`HistoryEntry`]s and labels, which are stored. Queues and payloads never
//! are.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use fogline_core::Key;
use fogline_core::snapshot::{Restored, require};
use minicbor::{Decode, Encode};

use super::ItemOutcome;
use super::counts::ItemCounts;
use super::sample::LabelledItem;
use crate::kinds::chain::planner::ScoredItem;
use crate::kinds::chain::settings::{AUDITS, ChainSettings};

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
    /// `None` while the item is in the chain.
    pub result: Option<ItemResult>,
}

/// Looks up what is true of an item: of the whole chain at 0, and of each stage from 1.
pub type Truths<'a> = &'a dyn Fn(u8, Key) -> Option<bool>;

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
    fn example(self, key: Key, record: &ItemRecord, truths: Truths<'_>) -> Option<ScoredItem> {
        let ItemResult { sent, scores, audit, .. } = record.result.as_ref()?;
        let scores = scores.get(self.binding_stages..).filter(|scores| !scores.is_empty())?;
        let of_stages =
            (self.binding_stages..self.stages).map(|stage| truths(stage as u8 + 1, key));
        let has_any = (1..=self.stages).any(|stage| truths(stage as u8, key).is_some());
        Some(ScoredItem {
            scores: scores.to_vec(),
            sent: sent.checked_sub(self.binding_stages as u8).filter(|sent| *sent > 0)?,
            audit: *audit,
            label: truths(0, key),
            truths: if has_any { of_stages.collect() } else { Vec::new() },
        })
    }

    fn is_complete(self, example: &ScoredItem) -> bool {
        self.binding_stages + example.scores.len() == self.stages
    }
}

#[derive(Clone, Debug, Default)]
pub struct ItemHistory {
    pub counts: ItemCounts,
    pub(super) run: u16,
    pub(super) next_serial: u32,
    pub recent: BTreeMap<Key, ItemRecord>,
    /// Those of them that are still in the chain.
    pub(super) open: BTreeSet<Key>,
    /// The decisions of those that are still in the chain, as audits.
    pub(super) audits: BTreeMap<Key, ItemOutcome>,
    /// Items with the task's label, and those with some stage's. They outlast `recent`, since
    /// labels may be rare.
    pub labelled: BTreeMap<Key, LabelledItem>,
    pub stage_labelled: BTreeMap<Key, ScoredItem>,
    /// Examples that have every score, labelled or not.
    pub fully_scored: VecDeque<ScoredItem>,
    /// Counts the changes of those three, so that it shows when a survey is out of date.
    pub revision: u64,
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
        require(self.counts.is_sound())?;
        let results = self.recent.values().filter_map(|record| record.result.as_ref());
        require(self.stage_labelled.values().chain(&self.fully_scored).all(is_sound))?;
        let mut labelled = self.labelled.values().map(|item| &item.example);
        require(labelled.all(|item| is_sound(item) && limits.is_complete(item)))?;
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

    pub fn enter(
        &mut self,
        key: Key,
        entry: HistoryEntry,
        limits: HistoryLimits,
        truths: Truths<'_>,
    ) -> Restored {
        match entry {
            HistoryEntry::Came { run, serial } => self.admit(key, run, serial, limits),
            HistoryEntry::Resumed { run, serial } => (self.run, self.next_serial) = (run, serial),
            HistoryEntry::Audited(outcome) => _ = self.audits.insert(key, outcome),
            HistoryEntry::Left(result) if result.fits(limits) => {
                self.close(key, result, limits, truths)
            }
            HistoryEntry::Left(_) => return require(false),
        }
        Ok(())
    }

    fn admit(&mut self, key: Key, run: u16, serial: u32, limits: HistoryLimits) {
        let goes_on = std::mem::replace(&mut self.run, run) == run && !self.is_behind(serial);
        let expected = if goes_on { self.next_serial } else { 0 };
        self.counts.miss(serial.wrapping_sub(expected));
        self.next_serial = serial.wrapping_add(1);
        self.recent.insert(key, ItemRecord::default());
        self.open.insert(key);
        while self.recent.len() > limits.window {
            // Those from the future were made by a clock that has been set back since.
            let ahead = self.recent.range(key.next()..).rev();
            let closed = ahead.chain(&self.recent).find(|(_, record)| record.result.is_some());
            let Some((&oldest, _)) = closed else { break };
            self.recent.remove(&oldest);
        }
    }

    fn close(&mut self, key: Key, result: ItemResult, limits: HistoryLimits, truths: Truths<'_>) {
        self.audits.remove(&key);
        self.open.remove(&key);
        let Some(record) = self.recent.get_mut(&key).filter(|it| it.result.is_none()) else {
            return;
        };
        self.counts.count(result.outcome);
        truths(0, key).into_iter().for_each(|truth| self.counts.add_label(result.outcome, truth));
        record.result = Some(result);
        if let Some(example) =
            limits.example(key, record, truths).filter(|example| limits.is_complete(example))
        {
            if self.fully_scored.len() >= EXAMPLES {
                self.fully_scored.pop_front();
            }
            self.fully_scored.push_back(ScoredItem { label: None, truths: Vec::new(), ..example });
            self.revision += 1;
        }
        self.update_examples(key, limits, truths);
    }

    /// Makes an example of a record, if a search can use it, in place of any that it was before.
    fn update_examples(&mut self, key: Key, limits: HistoryLimits, truths: Truths<'_>) {
        let Some(example) = self.recent.get(&key).and_then(|it| limits.example(key, it, truths))
        else {
            return;
        };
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

    /// The truth about some items, of the whole chain or of a stage, has changed from one value to another.
    pub fn relabel(
        &mut self,
        keys: Range<Key>,
        (subject, [before, after]): (u8, [Option<bool>; 2]),
        limits: HistoryLimits,
        truths: Truths<'_>,
    ) {
        let recent = self.recent.range(keys.clone());
        for (key, outcome) in
            Vec::from_iter(recent.filter_map(|(key, it)| Some((*key, it.result.as_ref()?.outcome))))
        {
            if subject == 0 {
                before.into_iter().for_each(|truth| self.counts.remove_label(outcome, truth));
                after.into_iter().for_each(|truth| self.counts.add_label(outcome, truth));
            }
            self.update_examples(key, limits, truths);
        }
        // An example outlasts its item, but not its label.
        let is_older = |key: &Key| before.is_some() && !self.recent.contains_key(key);
        self.revision += match subject {
            0 => self.labelled.extract_if(keys, |key, _| is_older(key)).count(),
            _ => self.stage_labelled.extract_if(keys, |key, _| is_older(key)).count(),
        } as u64;
    }

    /// The key from which items may yet leave the chain.
    pub fn first_awaited(&self) -> Key {
        let next = || self.recent.keys().next_back().map_or(Key(0), |newest| newest.next());
        self.open.first().copied().unwrap_or_else(next)
    }

    /// The chain has lost what was in it. Returns the audits that must end, and the undecided items.
    pub fn interrupted(&self) -> (Vec<(Key, ItemOutcome)>, BTreeSet<Key>) {
        let is_undecided = |key: &&Key| !self.audits.contains_key(key);
        let audits = self.audits.iter().map(|(key, outcome)| (*key, *outcome));
        (audits.collect(), self.open.iter().filter(is_undecided).copied().collect())
    }

    /// Its counts and its items, for stages whose scores mean something else.
    pub fn without_scores(mut self) -> Self {
        for record in self.recent.values_mut() {
            record.result.iter_mut().for_each(|it| (it.sent, it.scores) = (0, Vec::new()));
        }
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
