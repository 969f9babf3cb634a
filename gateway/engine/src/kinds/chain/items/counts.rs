//! What became of a source's items, and what that was worth.

use std::ops::AddAssign;

use serde::Serialize;

use super::ItemOutcome;
use crate::scores::share;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ItemCounts {
    pub passed: u64,
    pub rejected: u64,
    pub late: u64,
    pub expired: u64,
    pub overflowed: u64,
    pub failed: u64,
    pub lost: u64,
    /// Those of all these whose truth is known.
    pub labelled: u64,
    pub true_passes: u64,
    pub false_passes: u64,
}

impl ItemCounts {
    /// Centuries of the fastest source, and little enough that all sources' counts can be added.
    pub const MAX_COUNT: u64 = 1 << 50;

    /// Whether a restored one could have been counted.
    pub fn is_sound(&self) -> bool {
        let outcomes = [self.passed, self.rejected, self.late, self.expired, self.overflowed];
        let others = [self.failed, self.lost, self.labelled, self.true_passes, self.false_passes];
        outcomes.into_iter().chain(others).all(|count| count <= Self::MAX_COUNT)
    }

    pub fn count(&mut self, outcome: ItemOutcome) {
        *match outcome {
            ItemOutcome::Passed => &mut self.passed,
            ItemOutcome::Rejected => &mut self.rejected,
            ItemOutcome::Late => &mut self.late,
            ItemOutcome::Expired => &mut self.expired,
            ItemOutcome::Overflowed => &mut self.overflowed,
            ItemOutcome::Failed => &mut self.failed,
            ItemOutcome::Lost => &mut self.lost,
        } += 1;
    }

    /// Counts items that never came. A device's wild numbers must leave the counts sound.
    pub fn miss(&mut self, items: u32) {
        self.lost += u64::from(items).min((Self::MAX_COUNT / 2).saturating_sub(self.lost));
    }

    /// Counts the label of an item whose outcome is counted.
    pub fn add_label(&mut self, outcome: ItemOutcome, is_wanted: bool) {
        self.labelled += 1;
        self.true_passes += u64::from(outcome == ItemOutcome::Passed && is_wanted);
        self.false_passes += u64::from(outcome == ItemOutcome::Passed && !is_wanted);
    }

    /// Undoes [`add_label`](Self::add_label).
    pub fn remove_label(&mut self, outcome: ItemOutcome, was_wanted: bool) {
        let passes = if was_wanted { &mut self.true_passes } else { &mut self.false_passes };
        *passes = passes.saturating_sub((outcome == ItemOutcome::Passed).into());
        self.labelled = self.labelled.saturating_sub(1);
    }

    pub fn items(&self) -> u64 {
        self.served() + self.expired + self.overflowed + self.failed + self.lost
    }

    /// Those that got their answer, in time or not.
    pub fn served(&self) -> u64 {
        self.passed + self.rejected + self.late
    }

    /// Psi: the share of all items that were decided in time.
    pub fn on_time(&self) -> Option<f64> {
        share(self.passed + self.rejected, self.items())
    }

    pub fn gain(&self, theta: f64) -> f64 {
        self.true_passes as f64 - theta * self.false_passes as f64
    }

    /// The gain for each labelled item.
    pub fn utility(&self, theta: f64) -> Option<f64> {
        (self.labelled > 0).then(|| self.gain(theta) / self.labelled as f64)
    }
}

impl AddAssign for ItemCounts {
    fn add_assign(&mut self, other: Self) {
        self.passed += other.passed;
        self.rejected += other.rejected;
        self.late += other.late;
        self.expired += other.expired;
        self.overflowed += other.overflowed;
        self.failed += other.failed;
        self.lost += other.lost;
        self.labelled += other.labelled;
        self.true_passes += other.true_passes;
        self.false_passes += other.false_passes;
    }
}
