//! What was predicted for a record at the time, which is what a late label is scored against.

use fogline_core::learn::{Class, Vote};
use fogline_core::snapshot::{Loader, Restored, Saver, Stored};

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
    class: u8,
    percent: u8,
    majority: u8,
    last_label: u8,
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

    /// The decision, the majority and the last label.
    pub fn classes(self) -> [Option<Class>; 3] {
        [self.class, self.majority, self.last_label].map(unpacked)
    }

    pub fn confidence(self) -> Option<f64> {
        (self.percent <= 100).then(|| f64::from(self.percent) / 100.0)
    }

    /// From the highest byte down: the class, the confidence in percent, the majority class and the
    /// last label. It is stored so.
    pub fn to_bits(self) -> u32 {
        u32::from_be_bytes([self.class, self.percent, self.majority, self.last_label])
    }

    pub fn from_bits(bits: u32) -> Self {
        let [class, percent, majority, last_label] = bits.to_be_bytes();
        Self { class, percent, majority, last_label }
    }

    /// Whether the decision, the majority and the last label were right.
    pub fn hits(self, label: Class) -> [u64; 3] {
        [self.class, self.majority, self.last_label].map(|class| u64::from(class == label.0))
    }
}

impl Stored for Prediction {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self.to_bits());
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        from.get().map(|bits| *self = Self::from_bits(bits))
    }
}

/// Guesses from one room's or source's labels alone.
#[derive(Clone, Debug, Default)]
pub struct Baselines {
    labels_by_class: Vec<u64>,
    last_label: Option<Class>,
}

impl Baselines {
    pub fn guess(&self) -> Prediction {
        let counts = (0..NOTHING).zip(&self.labels_by_class).filter(|(_, count)| **count > 0);
        let majority = counts.max_by_key(|(_, count)| **count).map(|(class, _)| Class(class));
        Prediction::guessing(majority, self.last_label)
    }

    pub fn handle_label(&mut self, class: Class) {
        self.labels_by_class.resize(self.labels_by_class.len().max(class.index() + 1), 0);
        self.labels_by_class[class.index()] += 1;
        self.last_label = Some(class);
    }
}
