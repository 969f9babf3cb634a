//! How a confidence ranks among a site's recent ones.

use super::vote::Confidence;
use crate::snapshot::{Loader, Restored, Saver, Stored};
use crate::storage::Storage;

const WINDOW: usize = 1000;

/// A site's last 1,000 confidences.
pub struct ConfidenceWindow<S: Storage> {
    ring: S::Slice<Confidence>,
    len: usize,
    next: usize,
}

impl<S: Storage> ConfidenceWindow<S> {
    /// An empty window.
    pub fn new(storage: &mut S) -> Self {
        Self { ring: storage.take(WINDOW), len: 0, next: 0 }
    }

    /// Adds a confidence, and returns the share of the window, itself included, that is no higher.
    pub fn rank(&mut self, confidence: Confidence) -> f32 {
        self.push(confidence);
        f32::from(count_no_higher(&self.ring[..self.len], confidence)) / self.len as f32
    }

    fn push(&mut self, confidence: Confidence) {
        self.ring[self.next] = confidence;
        self.len = self.len.max(self.next + 1);
        self.next = if self.next + 1 == WINDOW { 0 } else { self.next + 1 };
    }
}

/// A 16-bit sum lets the compiler vectorise. It is not inlined, because its generic callers may be
/// compiled into a crate that is built for size.
#[cfg_attr(feature = "heap", inline(never))]
fn count_no_higher(window: &[Confidence], confidence: Confidence) -> u16 {
    window.iter().map(|&other| u16::from(other <= confidence)).sum()
}

impl<S: Storage> Stored for ConfidenceWindow<S> {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self.len);
        let (newer, older) = self.ring[..self.len].split_at(self.next);
        older.iter().chain(newer).for_each(|confidence| confidence.save(out));
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        (self.len, self.next) = (0, 0);
        (0..from.count()?).try_for_each(|_| from.fresh().map(|confidence| self.push(confidence)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Heap;

    fn rank_of_last(probabilities: impl IntoIterator<Item = f32>) -> f32 {
        let mut window = ConfidenceWindow::new(&mut Heap);
        let confidences = probabilities.into_iter().map(Confidence::from_probability);
        confidences.fold(0.0, |_, confidence| window.rank(confidence))
    }

    #[test]
    fn the_worked_example_ranks_a_quarter_and_three_quarters() {
        assert_eq!(rank_of_last([0.6, 0.6, 0.9, 0.55]), 0.25);
        assert_eq!(rank_of_last([0.55, 0.6, 0.9, 0.6]), 0.75);
    }

    #[test]
    fn a_constant_confidence_ranks_one() {
        assert_eq!(rank_of_last([0.7; 1500]), 1.0);
    }

    #[test]
    fn only_the_last_thousand_count() {
        let history = [0.5; 700].into_iter().chain([0.9; 900]).chain([0.6]);
        assert_eq!(rank_of_last(history), 0.1);
    }
}
