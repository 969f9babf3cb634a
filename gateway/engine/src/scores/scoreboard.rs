//! How good a run of decisions was, beside what could be had without learning.

use fogline_core::learn::{Class, Vote};
use serde::Serialize;

use crate::settings::Classes;

const CONFIDENCE_BINS: usize = 10;

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    labelled: u64,
    decided: u64,
    right: u64,
    revealed: u64,
}

/// What could be said of a record without learning, from the labels revealed before it.
#[derive(Clone, Copy, Debug)]
pub struct Guesses {
    last_label: Option<Class>,
    majority: Option<Class>,
}

#[derive(Clone, Debug)]
pub struct Scoreboard {
    by_class: Vec<Tally>,
    last_revealed: Option<Class>,
    last_label_right: u64,
    /// `None` if the majority is judged with hindsight.
    majority_right: Option<u64>,
    /// For each tenth of confidence, the right decisions less those that were expected.
    surprises: [f64; CONFIDENCE_BINS],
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
    /// The expected calibration error: how far confidence is from accuracy, on average.
    pub calibration_error: Option<f64>,
    pub classes: Vec<ClassScore>,
}

/// `None` of nothing.
pub fn share(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Scoreboard {
    pub fn new(classes: &Classes) -> Self {
        Self {
            by_class: vec![Tally::default(); classes.len()],
            last_revealed: None,
            last_label_right: 0,
            majority_right: None,
            surprises: [0.0; CONFIDENCE_BINS],
        }
    }

    /// Has the majority be that of the labels revealed so far.
    pub fn forgo_hindsight(&mut self) {
        self.majority_right = Some(0);
    }

    pub fn guesses(&self) -> Guesses {
        let commonest = (0..=u8::MAX).zip(&self.by_class).max_by_key(|(_, tally)| tally.revealed);
        let majority = self.last_revealed.and(commonest).map(|(class, _)| Class(class));
        Guesses { last_label: self.last_revealed, majority }
    }

    /// No decision counts as wrong.
    pub fn score(&mut self, vote: Option<Vote>, label: Class) {
        self.score_beside(vote, label, self.guesses());
    }

    /// The same, beside guesses that were made earlier or elsewhere.
    pub fn score_beside(&mut self, vote: Option<Vote>, label: Class, guesses: Guesses) {
        self.by_class[label.index()].labelled += 1;
        self.last_label_right += u64::from(guesses.last_label == Some(label));
        if let Some(right) = &mut self.majority_right {
            *right += u64::from(guesses.majority == Some(label));
        }
        if let Some(Vote { class: decided, confidence }) = vote {
            let confidence = f64::from(confidence.probability());
            let bin = ((confidence * CONFIDENCE_BINS as f64) as usize).min(CONFIDENCE_BINS - 1);
            self.surprises[bin] += f64::from(decided == label) - confidence;
            let tally = &mut self.by_class[decided.index()];
            tally.decided += 1;
            tally.right += u64::from(decided == label);
        }
    }

    pub fn reveal(&mut self, label: Option<Class>) {
        self.last_revealed = label;
        label.into_iter().for_each(|class| self.by_class[class.index()].revealed += 1);
    }

    pub fn scores(&self, classes: &Classes) -> Scores {
        let each = |count: fn(&Tally) -> u64| self.by_class.iter().map(count);
        let (scored, right) = (each(|tally| tally.labelled).sum(), each(|tally| tally.right).sum());
        let commonest = self.majority_right.or(each(|tally| tally.labelled).max()).unwrap_or(0);
        let class_score = |((_, name), tally): ((Class, &str), &Tally)| ClassScore {
            class: name.to_owned(),
            rows: tally.labelled,
            precision: share(tally.right, tally.decided),
            recall: share(tally.right, tally.labelled),
        };
        Scores {
            scored,
            accuracy: share(right, scored),
            majority_accuracy: share(commonest, scored),
            last_label_accuracy: share(self.last_label_right, scored),
            loses_to_baseline: right < commonest.max(self.last_label_right),
            calibration_error: share(1, each(|tally| tally.decided).sum()).map(|each| {
                each * self.surprises.iter().map(|surprise| surprise.abs()).sum::<f64>()
            }),
            classes: classes.iter().zip(&self.by_class).map(class_score).collect(),
        }
    }
}
