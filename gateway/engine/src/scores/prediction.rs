//! What was predicted for a record at the time, which is what a late label is scored against.

use fogline_core::Key;
use fogline_core::learn::{Class, Vote};
use fogline_core::snapshot::{Loader, Restored, Saver, Stored};

use super::StoredPrediction;

/// No class has this number.
const NOTHING: u8 = u8::MAX;

fn packed(class: Option<Class>) -> u8 {
    class.map_or(NOTHING, |class| class.0)
}

fn unpacked(byte: u8) -> Option<Class> {
    (byte != NOTHING).then_some(Class(byte))
}

/// A decision and the two naive guesses. Every kept record has one, so it is four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prediction {
    pub(super) class: u8,
    pub(super) percent: u8,
    pub(super) majority: u8,
    pub(super) last_label: u8,
}

impl Default for Prediction {
    fn default() -> Self {
        Self::guessing(None, None)
    }
}

impl Prediction {
    /// With no decision yet.
    pub fn guessing(majority: Option<Class>, last_label: Option<Class>) -> Self {
        let [majority, last_label] = [majority, last_label].map(packed);
        Self { class: NOTHING, percent: NOTHING, majority, last_label }
    }

    pub fn with_vote(self, vote: Option<Vote>) -> Self {
        let percent = |vote: Vote| (100.0 * vote.confidence.probability()).round() as u8;
        let class = packed(vote.map(|vote| vote.class));
        Self { class, percent: vote.map_or(NOTHING, percent), ..self }
    }

    pub fn with_class(self, class: Option<Class>) -> Self {
        Self { class: packed(class), percent: NOTHING, ..self }
    }

    pub fn class(self) -> Option<Class> {
        unpacked(self.class)
    }

    pub fn confidence(self) -> Option<f64> {
        (self.percent <= 100).then(|| f64::from(self.percent) / 100.0)
    }

    /// Whether the decision, the majority and the last label were right.
    pub fn hits(self, label: Class) -> [u64; 3] {
        [self.class, self.majority, self.last_label].map(|class| u64::from(class == label.0))
    }
}

/// Packed records have it in this layout.
impl Stored for Prediction {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(StoredPrediction::from(*self).0);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        from.get().map(|number| *self = StoredPrediction(number).into())
    }
}

/// Guesses from one room's or source's labels alone.
#[derive(Clone, Debug, Default)]
pub struct Baselines {
    pub(super) labels_by_class: Vec<u64>,
    /// Of the newest record that has one, since labels come in any order.
    pub(super) last_label: Option<Class>,
    pub(super) last_key: Key,
}

impl Baselines {
    pub fn guess(&self) -> Prediction {
        let counts = (0..NOTHING).zip(&self.labels_by_class).filter(|(_, count)| **count > 0);
        let majority = counts.max_by_key(|(_, count)| **count).map(|(class, _)| Class(class));
        Prediction::guessing(majority, self.last_label)
    }

    /// Takes a label that is the newest, whatever its record.
    pub fn handle_label(&mut self, class: Class) {
        self.reveal(self.last_key, self.last_key, [None, Some(class)]);
    }

    /// A record's label has changed. `key` rises with the time, and `now` is the present one.
    pub fn reveal(&mut self, key: Key, now: Key, [before, after]: [Option<Class>; 2]) {
        if let Some(count) = before.and_then(|class| self.labels_by_class.get_mut(class.index())) {
            *count = count.saturating_sub(1);
        }
        if let Some(class) = after {
            let classes = self.labels_by_class.len().max(class.index() + 1);
            self.labels_by_class.resize(classes, 0);
            self.labels_by_class[class.index()] += 1;
        }
        // One from the future was labelled before the clock went back.
        if key >= self.last_key || self.last_key > now {
            (self.last_label, self.last_key) = (after, key);
        }
    }
}

/// A decided record has got a label, another label, or lost it.
#[derive(Clone, Copy, Debug)]
pub struct LabelChange {
    /// The room or source.
    pub subject: usize,
    pub key: Key,
    /// The time that its class is about.
    pub unix_us: u64,
    pub prediction: Prediction,
    /// Before and after.
    pub labels: [Option<Class>; 2],
}
