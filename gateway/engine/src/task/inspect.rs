//! What an engine shows of itself.

use std::ops::Range;

use fogline_core::learn::Vote;
use fogline_core::{Key, Reading};
use fogline_learn::{HeldOutScore, LabelledSample};

use crate::history::RecordReader;
use crate::scores::Prediction;

/// Such a record is from before the first label, or has no readings. It is better than none.
const DOUBT_OF_NO_DECISION: f64 = 0.1;

/// A decided record.
#[derive(Clone, Copy, Debug)]
pub struct PastDecision {
    pub key: Key,
    /// The time that its class is about.
    pub unix_us: u64,
    pub prediction: Prediction,
    /// From 0 to 1: how much a label of it is expected to teach.
    pub doubt: f64,
    /// What became of it, where that is more than its class.
    pub outcome: Option<&'static str>,
    /// Whether a timeline should prefer it to the records around it.
    pub is_rare: bool,
}

impl PastDecision {
    /// One that is as doubtful as it was unsure.
    pub fn new(key: Key, unix_us: u64, prediction: Prediction) -> Self {
        let doubt =
            prediction.confidence().map_or(DOUBT_OF_NO_DECISION, |confidence| 1.0 - confidence);
        Self { key, unix_us, prediction, doubt, outcome: None, is_rare: false }
    }
}

/// Newest first.
pub(crate) type PastDecisions<'a> = Box<dyn Iterator<Item = PastDecision> + 'a>;

/// One site's or stage's part in a decision.
#[derive(Clone, Debug, Default)]
pub struct SiteVote {
    pub name: String,
    pub is_missing: bool,
    pub prediction: Prediction,
    /// A stage's score, or a peer's vote in grades.
    pub score: Option<f32>,
    pub readings: Vec<Reading>,
    /// A kind's view fills them in.
    pub reading_names: Vec<String>,
}

impl SiteVote {
    pub fn of(vote: Option<Vote>, readings: &[Reading]) -> Self {
        let prediction = Prediction::default().with_vote(vote);
        Self { prediction, readings: readings.to_vec(), ..Self::default() }
    }
}

/// The recent records that an engine has at hand. Nothing here may take longer for more of them,
/// unless its caller reads on.
pub trait Inspect {
    fn records(&self, _subject: usize, _during_us: Range<u64>) -> PastDecisions<'_> {
        Box::new(std::iter::empty())
    }

    /// A record with its sites in their order, and then whatever else had a say.
    fn explain(&self, _subject: usize, _: Key) -> Option<(PastDecision, Vec<SiteVote>)> {
        None
    }

    /// By class, over all its models. `None` if they cannot be scored on stretches that they have not seen.
    fn held_out_scores(&self) -> Option<Vec<HeldOutScore>> {
        None
    }

    /// The same for one subject's model. `None` too if it shares that with others.
    fn own_held_out_scores(&self, _subject: usize) -> Option<Vec<HeldOutScore>> {
        None
    }

    /// The same for models that learn only so many stretches, each after that number. It may take a second.
    fn learning_curve(&self, _sizes: &[usize]) -> Vec<(usize, Vec<HeldOutScore>)> {
        Vec::new()
    }

    /// `None` unless the history has the subject's readings for every slot.
    fn record_reader(&self, _subject: usize) -> Option<Box<dyn RecordReader>> {
        None
    }

    /// Labelled records, to tell what each site is worth.
    fn sample(&self, _subject: usize) -> Option<LabelledSample> {
        None
    }
}
