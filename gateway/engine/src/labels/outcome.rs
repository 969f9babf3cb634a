//! What became of a label.

use std::ops::{AddAssign, Index};

use serde::{Deserialize, Serialize, Serializer};

/// What a label did to one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// Too many labels are waiting for their records.
    Refused,
    Learned,
    /// The record had another label, and has this one now.
    Corrected,
    Withdrawn,
    /// The record is not decided or not delivered yet, and will be learned once it is.
    Pending,
    /// The record has another label already, which stands.
    Conflict,
    /// The record has this label already.
    Duplicate,
    /// The record's readings are no longer kept.
    Expired,
    /// There was no such record, or no readings of that time.
    Unknown,
    /// The label itself made no sense.
    Invalid,
}

impl Outcome {
    /// The first of these that an interval has stands for all of it.
    const ALL: [Self; 10] = [
        Self::Refused,
        Self::Learned,
        Self::Corrected,
        Self::Withdrawn,
        Self::Pending,
        Self::Conflict,
        Self::Duplicate,
        Self::Expired,
        Self::Unknown,
        Self::Invalid,
    ];

    /// Whether the record's label is not what it was.
    pub fn is_change(self) -> bool {
        self.is_kept() && self != Self::Duplicate
    }

    /// Whether what the label says now stands.
    pub fn is_kept(self) -> bool {
        use Outcome::*;
        matches!(self, Learned | Corrected | Withdrawn | Pending | Duplicate)
    }
}

/// A count of each [`Outcome`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcomes([u64; Outcome::ALL.len()]);

impl Outcomes {
    pub fn add(&mut self, outcome: Outcome) {
        self.add_many(outcome, 1);
    }

    pub fn add_many(&mut self, outcome: Outcome, count: u64) {
        self.0[outcome as usize] += count;
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// Whether any record's label is not what it was.
    pub fn has_changes(&self) -> bool {
        self.iter().any(|(outcome, _)| outcome.is_change())
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    pub fn summary(&self) -> Outcome {
        self.iter().next().map_or(Outcome::Unknown, |(outcome, _)| outcome)
    }

    fn iter(&self) -> impl Iterator<Item = (Outcome, u64)> {
        Outcome::ALL.into_iter().zip(self.0).filter(|(_, count)| *count > 0)
    }
}

impl From<Outcome> for Outcomes {
    fn from(outcome: Outcome) -> Self {
        let mut outcomes = Self::default();
        outcomes.add(outcome);
        outcomes
    }
}

impl AddAssign for Outcomes {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}

impl Index<Outcome> for Outcomes {
    type Output = u64;

    fn index(&self, outcome: Outcome) -> &u64 {
        &self.0[outcome as usize]
    }
}

impl Serialize for Outcomes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
