//! Recent accuracy, over the newest records that have labels, however old those are.

use std::collections::BTreeMap;

use fogline_core::Key;
use fogline_core::learn::Class;
use serde::{Deserialize, Serialize};

use super::prediction::{LabelChange, Prediction};
use super::scoreboard::share;
use crate::task::Inspect;

const LEAST_KEPT: usize = 1_000;
const MOST_KEPT: usize = 10_000;
const KEPT_FOR_EACH_DECIDER: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Score {
    scored: u64,
    hits: [u64; 3],
    /// By label and decision.
    pub confusion: BTreeMap<(Class, Option<Class>), u64>,
}

/// Each share is `None` if nothing was scored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accuracy {
    pub scored: u64,
    pub accuracy: Option<f64>,
    pub majority_accuracy: Option<f64>,
    pub last_label_accuracy: Option<f64>,
}

impl Accuracy {
    pub fn loses_to_baseline(&self) -> bool {
        self.accuracy < self.majority_accuracy || self.accuracy < self.last_label_accuracy
    }
}

impl Score {
    /// No decision counts as wrong.
    pub fn add(&mut self, said: Prediction, label: Class, records: u64) {
        self.scored += records;
        self.hits.iter_mut().zip(said.hits(label)).for_each(|(hits, hit)| *hits += hit * records);
        *self.confusion.entry((label, said.class())).or_default() += records;
    }

    /// Has the majority be the class that turned out commonest.
    pub fn with_hindsight(mut self) -> Self {
        let mut labels = BTreeMap::<Class, u64>::new();
        self.confusion
            .iter()
            .for_each(|((label, _), records)| *labels.entry(*label).or_default() += records);
        self.hits[1] = labels.into_values().max().unwrap_or(0);
        self
    }

    pub fn accuracy(&self) -> Accuracy {
        let [accuracy, majority_accuracy, last_label_accuracy] =
            self.hits.map(|hits| share(hits, self.scored));
        Accuracy { scored: self.scored, accuracy, majority_accuracy, last_label_accuracy }
    }
}

pub(crate) struct RecentScores {
    capacity: usize,
    /// By the time of the decision, key and decider.
    records: BTreeMap<(u64, Key, u32), (Prediction, Class)>,
}

impl RecentScores {
    /// Starts with what the engine has kept, and so outlasts a restart.
    pub fn recall(engine: &dyn Inspect, deciders: usize, now_us: u64, horizon_us: u64) -> Self {
        let capacity = (deciders * KEPT_FOR_EACH_DECIDER).clamp(LEAST_KEPT, MOST_KEPT);
        let mut recent = Self { capacity, records: BTreeMap::new() };
        for decider in 0..deciders {
            for past in engine.records(decider, 0..now_us + horizon_us) {
                let (key, unix_us, said) =
                    (past.key, past.unix_us.saturating_sub(horizon_us), past.said);
                if recent.is_too_old(unix_us) {
                    break;
                }
                let labels = [None, past.mark.class()];
                recent.apply(LabelChange { decider, key, unix_us, said, labels }, now_us);
            }
        }
        recent
    }

    fn is_too_old(&self, unix_us: u64) -> bool {
        self.records.len() >= self.capacity
            && self.records.keys().next().is_some_and(|(oldest_us, ..)| unix_us < *oldest_us)
    }

    pub fn apply(&mut self, change: LabelChange, now_us: u64) {
        let place = (change.unix_us, change.key, change.decider as u32);
        match change.labels {
            [_, Some(label)] => self.records.insert(place, (change.said, label)),
            [_, None] => self.records.remove(&place),
        };
        if self.records.len() > self.capacity {
            // One from the future was dated by a clock that has been set back since.
            match self.records.last_entry().filter(|newest| newest.key().0 > now_us) {
                Some(ahead) => _ = ahead.remove(),
                None => _ = self.records.pop_first(),
            }
        }
    }

    pub fn score(&self) -> Score {
        let mut score = Score::default();
        self.records.values().for_each(|&(said, label)| score.add(said, label, 1));
        score
    }
}
