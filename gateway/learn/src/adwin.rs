//! ADWIN (Bifet and Gavaldà, 2007), which notices when the rate of an event changes.
//!
//! It keeps a window of observations that grows while the rate is steady, and drops its older
//! part when the two parts disagree by more than chance allows. The window is held in buckets
//! whose sizes are powers of two, so memory grows with the logarithm of its length.

use std::collections::VecDeque;

const BUCKETS_PER_SIZE: usize = 5;
const CHECK_EVERY: u64 = 32;
const SHORTEST_PART: u64 = 5;

/// Which way a rate has moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Rose,
    Fell,
}

#[derive(Clone, Debug, Default)]
pub struct Adwin {
    /// Row i counts the events in buckets of 2^i observations, oldest first.
    pub(crate) rows: Vec<VecDeque<u64>>,
    pub(crate) observations: u64,
}

impl Adwin {
    /// Adds an observation. `delta` bounds the chance of a false alarm.
    pub fn observe(&mut self, event: bool, delta: f64) -> Option<Shift> {
        self.insert(event);
        self.observations += 1;
        if !self.observations.is_multiple_of(CHECK_EVERY) {
            return None;
        }
        let shift = self.significant_shift(delta)?;
        while self.significant_shift(delta).is_some() {
            self.rows.iter_mut().rev().find_map(VecDeque::pop_front);
        }
        Some(shift)
    }

    fn insert(&mut self, event: bool) {
        let mut bucket = u64::from(event);
        for row in &mut self.rows {
            row.push_back(bucket);
            if row.len() <= BUCKETS_PER_SIZE {
                return;
            }
            bucket = row.drain(..2).sum();
        }
        self.rows.push(VecDeque::from([bucket]));
    }

    /// Each bucket's observations and events, oldest first.
    fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        let rows = self.rows.iter().enumerate().rev();
        rows.flat_map(|(power, row)| row.iter().map(move |&events| (1 << power, events)))
    }

    /// How the newer part differs from the older, at the first cut where that is significant.
    fn significant_shift(&self, delta: f64) -> Option<Shift> {
        let (len, events) =
            self.buckets().fold((0, 0), |sum, bucket| (sum.0 + bucket.0, sum.1 + bucket.1));
        let rate = events as f64 / len as f64;
        let variance = rate * (1.0 - rate);
        let log_term = libm::log(2.0 * libm::log(len as f64) / delta);
        let (mut older, mut older_events) = (0, 0);
        self.buckets().find_map(|bucket| {
            (older, older_events) = (older + bucket.0, older_events + bucket.1);
            let newer = len - older;
            if older.min(newer) < SHORTEST_PART {
                return None;
            }
            let rise =
                (events - older_events) as f64 / newer as f64 - older_events as f64 / older as f64;
            let inverse_sizes = 1.0 / older as f64 + 1.0 / newer as f64;
            let bound = (2.0 * inverse_sizes * variance * log_term).sqrt()
                + 2.0 / 3.0 * inverse_sizes * log_term;
            (rise.abs() > bound).then_some(if rise > 0.0 { Shift::Rose } else { Shift::Fell })
        })
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.rows.len() < 56
            && self.rows.iter().all(|row| row.len() <= BUCKETS_PER_SIZE)
            && self.buckets().all(|(len, events)| events <= len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shifts signalled over phases of (length, rate), with the observation of each.
    fn shifts(phases: &[(usize, f64)]) -> (Vec<(usize, Shift)>, Adwin) {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut adwin = Adwin::default();
        let rates = phases.iter().flat_map(|&(len, rate)| std::iter::repeat_n(rate, len));
        let found = rates
            .enumerate()
            .filter_map(|(at, rate)| Some((at, adwin.observe(rng.f64() < rate, 0.002)?)));
        (found.collect(), adwin)
    }

    #[test]
    fn a_steady_rate_signals_nothing_and_takes_logarithmic_memory() {
        let (found, adwin) = shifts(&[(50_000, 0.2)]);
        assert_eq!(found, []);
        assert_eq!(adwin.buckets().map(|bucket| bucket.0).sum::<u64>(), 50_000);
        assert!(adwin.buckets().count() <= 14 * BUCKETS_PER_SIZE);
    }

    #[test]
    fn a_step_is_signalled_soon_with_its_direction_and_the_past_is_dropped() {
        for (before, after, direction) in [(0.2, 0.6, Shift::Rose), (0.9, 0.5, Shift::Fell)] {
            let (found, adwin) = shifts(&[(5_000, before), (1_000, after)]);
            assert!((5_000..5_150).contains(&found[0].0), "{found:?}");
            assert!(found.iter().all(|(_, shift)| *shift == direction), "{found:?}");
            assert!(adwin.buckets().map(|bucket| bucket.0).sum::<u64>() < 1_300);
        }
    }
}
