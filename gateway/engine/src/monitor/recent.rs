//! Recent accuracy, over the newest records that have labels, however old those are.

use std::collections::BTreeMap;

use fogline_core::Key;
use fogline_core::learn::Class;

use crate::scores::{LabelChange, Prediction, Scoreboard};
use crate::task::Inspect;

const LEAST_KEPT: usize = 1_000;
const MOST_KEPT: usize = 10_000;
const KEPT_FOR_EACH_SUBJECT: usize = 100;

pub(crate) struct RecentScores {
    capacity: usize,
    /// By the time of the decision, key and subject.
    records: BTreeMap<(u64, Key, u32), (Prediction, Class)>,
}

impl RecentScores {
    /// Starts with what the engine has kept, and so outlasts a restart.
    pub fn recall(engine: &dyn Inspect, subjects: usize, now_us: u64, horizon_us: u64) -> Self {
        let capacity = (subjects * KEPT_FOR_EACH_SUBJECT).clamp(LEAST_KEPT, MOST_KEPT);
        let mut recent = Self { capacity, records: BTreeMap::new() };
        for subject in 0..subjects {
            for past in engine.records(subject, 0..now_us + horizon_us) {
                let (key, unix_us, prediction) =
                    (past.key, past.unix_us.saturating_sub(horizon_us), past.prediction);
                if recent.is_too_old(unix_us) {
                    break;
                }
                let labels = [None, past.mark.class()];
                recent.apply(LabelChange { subject, key, unix_us, prediction, labels }, now_us);
            }
        }
        recent
    }

    fn is_too_old(&self, unix_us: u64) -> bool {
        self.records.len() >= self.capacity
            && self.records.keys().next().is_some_and(|(oldest_us, ..)| unix_us < *oldest_us)
    }

    pub fn apply(&mut self, change: LabelChange, now_us: u64) {
        let place = (change.unix_us, change.key, change.subject as u32);
        match change.labels {
            [_, Some(label)] => self.records.insert(place, (change.prediction, label)),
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

    pub fn score(&self) -> Scoreboard {
        let mut score = Scoreboard::default();
        self.records.values().for_each(|&(prediction, label)| score.add(prediction, label, 1));
        score
    }
}
