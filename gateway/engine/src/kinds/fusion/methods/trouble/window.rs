//! The last thousand observations of two yes-or-no facts, which every monitor is made of.

use std::collections::VecDeque;

const WINDOW: usize = 1_000;
const FIRST: u8 = 1;
const SECOND: u8 = 2;
pub(super) const BOTH: u8 = FIRST | SECOND;

#[derive(Clone, Debug, Default)]
pub struct PairWindow {
    pub(super) entries: VecDeque<u8>,
    /// How many entries there are of each of the four values.
    counts: [u16; 4],
}

impl PairWindow {
    pub fn push(&mut self, [first, second]: [bool; 2]) {
        self.push_entry(u8::from(first) * FIRST + u8::from(second) * SECOND);
    }

    pub(super) fn push_entry(&mut self, entry: u8) {
        if self.entries.len() == WINDOW
            && let Some(oldest) = self.entries.pop_front()
        {
            self.counts[usize::from(oldest)] -= 1;
        }
        self.entries.push_back(entry);
        self.counts[usize::from(entry)] += 1;
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    fn count(&self, entry: u8) -> f64 {
        self.counts[usize::from(entry)].into()
    }

    /// How often each fact held.
    pub fn shares(&self) -> [f64; 2] {
        [FIRST, SECOND]
            .map(|alone| (self.count(alone) + self.count(BOTH)) / self.len().max(1) as f64)
    }

    /// 2 * (both held) / (times that either held), and 0 if neither ever did.
    pub fn agreement(&self) -> f64 {
        let joint = 2.0 * self.count(BOTH);
        joint / (joint + self.count(FIRST) + self.count(SECOND)).max(1.0)
    }
}
