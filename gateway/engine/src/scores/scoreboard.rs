//! Decisions against their labels. The page, `status` and a replay all count with it.

use std::collections::BTreeMap;

use fogline_core::learn::{Class, Vote};
use serde::{Deserialize, Serialize};

use super::prediction::Prediction;
use crate::settings::Classes;

const CONFIDENCE_BINS: usize = 10;

#[derive(Clone, Debug, Default)]
pub struct Scoreboard {
    /// By label and decision.
    confusion: BTreeMap<(Class, Option<Class>), u64>,
    /// Of the decisions, the majority and the last label.
    hits: [u64; 3],
    /// Whether the majority is the class that turns out commonest, and not that which had been.
    has_hindsight: bool,
    /// For each tenth of confidence, the right decisions less those that were expected.
    surprises: [f64; CONFIDENCE_BINS],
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

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassScore {
    pub class: String,
    /// The scored rows with this label.
    pub rows: u64,
    /// `None` if it was never decided.
    pub precision: Option<f64>,
    /// `None` if it never occurred.
    pub recall: Option<f64>,
}

impl ClassScore {
    pub fn f1(&self) -> Option<f64> {
        let (precision, recall) = (self.precision.unwrap_or(0.0), self.recall?);
        Some(2.0 * precision * recall / (precision + recall).max(f64::MIN_POSITIVE))
    }
}

/// Every share is `None` if nothing was scored.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    pub scored: u64,
    pub accuracy: Option<f64>,
    /// Of always guessing the class that turned out commonest or, with a horizon, that had been so far.
    pub majority_accuracy: Option<f64>,
    /// Of repeating the last label that had been revealed.
    pub last_label_accuracy: Option<f64>,
    pub loses_to_baseline: bool,
    /// The mean F1 of the classes that occurred, so that a rare one counts as much as any.
    pub macro_f1: Option<f64>,
    /// The expected calibration error: how far confidence is from accuracy, on average.
    pub calibration_error: Option<f64>,
    pub classes: Vec<ClassScore>,
}

/// `None` of nothing.
pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Scoreboard {
    pub fn new(has_hindsight: bool) -> Self {
        Self { has_hindsight, ..Self::default() }
    }

    /// Counts some records that were predicted and labelled alike. No decision counts as wrong.
    pub fn add(&mut self, prediction: Prediction, label: Class, records: u64) {
        self.hits
            .iter_mut()
            .zip(prediction.hits(label))
            .for_each(|(hits, hit)| *hits += hit * records);
        *self.confusion.entry((label, prediction.class())).or_default() += records;
    }

    /// Counts one record whose confidence is known exactly, beside the baselines' `guesses`.
    pub fn add_vote(&mut self, vote: Option<Vote>, guesses: Prediction, label: Class) {
        self.add(guesses.with_class(vote.map(|vote| vote.class)), label, 1);
        if let Some(Vote { class, confidence }) = vote {
            let confidence = f64::from(confidence.probability());
            let bin = ((confidence * CONFIDENCE_BINS as f64) as usize).min(CONFIDENCE_BINS - 1);
            self.surprises[bin] += f64::from(class == label) - confidence;
        }
    }

    /// Each label and decision that has occurred, and how often.
    pub fn confusion(&self) -> impl Iterator<Item = (Class, Option<Class>, u64)> {
        self.confusion.iter().map(|(&(label, decided), &records)| (label, decided, records))
    }

    fn count(&self, is_counted: impl Fn(Class, Option<Class>) -> bool) -> u64 {
        self.confusion()
            .filter(|(label, decided, _)| is_counted(*label, *decided))
            .map(|it| it.2)
            .sum()
    }

    pub fn accuracy(&self) -> Accuracy {
        let mut labels = BTreeMap::<Class, u64>::new();
        self.confusion()
            .for_each(|(label, _, records)| *labels.entry(label).or_default() += records);
        let (scored, mut hits) = (labels.values().sum(), self.hits);
        if self.has_hindsight {
            hits[1] = labels.into_values().max().unwrap_or(0);
        }
        let [accuracy, majority_accuracy, last_label_accuracy] =
            hits.map(|hits| share(hits, scored));
        Accuracy { scored, accuracy, majority_accuracy, last_label_accuracy }
    }

    pub fn scores(&self, classes: &Classes) -> Scores {
        let class_score = |(class, name): (Class, &str)| {
            let rows = self.count(|label, _| label == class);
            let right = self.confusion.get(&(class, Some(class))).copied().unwrap_or(0);
            let precision = share(right, self.count(|_, decided| decided == Some(class)));
            ClassScore { class: name.to_owned(), rows, precision, recall: share(right, rows) }
        };
        let (overall, decided) = (self.accuracy(), self.count(|_, decided| decided.is_some()));
        let surprise: f64 = self.surprises.iter().map(|surprise| surprise.abs()).sum();
        let classes = Vec::from_iter(classes.iter().map(class_score));
        let f1s = Vec::from_iter(classes.iter().filter_map(ClassScore::f1));
        Scores {
            macro_f1: share(1, f1s.len() as u64).map(|each| each * f1s.iter().sum::<f64>()),
            scored: overall.scored,
            accuracy: overall.accuracy,
            majority_accuracy: overall.majority_accuracy,
            last_label_accuracy: overall.last_label_accuracy,
            loses_to_baseline: overall.loses_to_baseline(),
            calibration_error: share(1, decided).map(|each| each * surprise),
            classes,
        }
    }
}
