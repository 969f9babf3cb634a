//! Pauses briefly in a dense stream of messages, so that they are handled in batches.
//!
//! A broker sends each message separately, and waking up for one costs more than handling it.

use std::time::Duration;

use fogline_core::Instant;

/// A stream is dense at this many messages within [`WINDOW_US`].
const DENSE_MESSAGES: usize = 16;
const WINDOW_US: u64 = 1_000;
/// A burst of this many is large enough without a pause.
const FULL_BURST: usize = 32;
const PAUSE: Duration = Duration::from_micros(300);

#[derive(Debug, Default)]
pub(super) struct Coalescing {
    /// The start of the current window, and its count of messages.
    since: Instant,
    messages: usize,
    was_dense: bool,
}

impl Coalescing {
    /// Takes the size of a burst, and says how long to pause before looking for the next.
    pub fn pause_after(&mut self, now: Instant, burst: usize) -> Option<Duration> {
        let elapsed_us = now.since(self.since);
        if elapsed_us >= WINDOW_US {
            let was_dense = self.messages >= DENSE_MESSAGES && elapsed_us < 2 * WINDOW_US;
            *self = Self { since: now, messages: 0, was_dense };
        }
        self.messages += burst;
        let is_dense = self.was_dense || self.messages >= DENSE_MESSAGES;
        (is_dense && burst < FULL_BURST).then_some(PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100 bursts are followed by a pause.
    fn pauses(coalescing: &mut Coalescing, from_us: u64, spacing_us: u64, burst: usize) -> usize {
        let times = (0..100).map(|place| Instant::from_micros(from_us + place * spacing_us));
        times.filter_map(|now| coalescing.pause_after(now, burst)).count()
    }

    #[test]
    fn only_a_dense_stream_of_small_bursts_is_kept_waiting() {
        let coalescing = &mut Coalescing::default();
        assert_eq!(pauses(coalescing, 0, 100, 1), 0);
        assert_eq!(pauses(coalescing, 100_000, 20, 1), 100 - (DENSE_MESSAGES - 1));
        assert_eq!(pauses(coalescing, 200_000, 5_000, 3), 0);
        assert_eq!(pauses(coalescing, 800_000, 100, 64), 0);
    }
}
