//! Turns samples that come in bursts back into a steady rate, for a window. It reads no clock.
//!
//! Samples queue, and are played a little late so that the queue outlasts a burst that is delayed.

use std::collections::VecDeque;

use fogline_core::time::SECOND_US;
use fogline_core::{Instant, Reading, Tick};

/// How late a burst may be without leaving a gap.
const DELAY_US: u64 = SECOND_US / 2;
/// The queue is judged over this long, so it is also the longest burst.
const REVIEW_US: u64 = 10 * SECOND_US;
/// Of samples that wait, and of answers that are remembered. Beyond it the oldest goes.
pub(super) const MAX_SAMPLES: usize = 32_768;

/// The sender's rate is not what it was taken to be.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum RateMismatch {
    #[error("its samples ran out")]
    RanOut,
    #[error("{0} of its samples were skipped, to catch up")]
    Skipped(usize),
}

#[derive(Debug)]
pub(super) struct JitterBuffer {
    pub tick_hz: f32,
    sender_hz: f64,
    waiting: VecDeque<(Instant, Reading)>,
    is_playing: bool,
    /// How far the ticks have moved into the first sample that waits, in samples.
    phase: f64,
    /// When this review began, and the shortest that any sample has waited since.
    review: (Instant, u64),
    overflowed: usize,
    /// For other windows that ask for the same ticks. The last is that of the tick before `next_tick`.
    answers: VecDeque<Reading>,
    next_tick: u64,
    last_tick_at: Instant,
}

impl JitterBuffer {
    pub fn new(tick_hz: f32, sender_hz: f64) -> Self {
        Self {
            tick_hz,
            sender_hz,
            waiting: VecDeque::new(),
            is_playing: false,
            phase: 0.0,
            review: (Instant::default(), 0),
            overflowed: 0,
            answers: VecDeque::new(),
            next_tick: 0,
            last_tick_at: Instant::default(),
        }
    }

    pub fn push(&mut self, now: Instant, reading: Reading) {
        self.overflowed += usize::from(push_bounded(&mut self.waiting, (now, reading)));
    }

    pub fn sample(&mut self, tick: Tick) -> (Reading, Option<RateMismatch>) {
        if tick.number < self.next_tick && tick.at <= self.last_tick_at.after(DELAY_US) {
            let back = usize::try_from(self.next_tick - 1 - tick.number).unwrap_or(usize::MAX);
            if let Some(answer) = self.answers.iter().nth_back(back) {
                return (*answer, None);
            } else if tick.at <= self.last_tick_at {
                return (Reading::MISSING, None);
            }
        }
        if tick.number != self.next_tick {
            // The clock was set.
            self.answers.clear();
        }
        let (reading, mismatch) = self.play(tick.at);
        push_bounded(&mut self.answers, reading);
        (self.next_tick, self.last_tick_at) = (tick.number.saturating_add(1), tick.at);
        (reading, mismatch)
    }

    fn play(&mut self, at: Instant) -> (Reading, Option<RateMismatch>) {
        self.skip(self.phase as usize);
        self.phase = self.phase.fract();
        let Some(&(came, reading)) = self.waiting.front() else {
            return (
                Reading::MISSING,
                std::mem::take(&mut self.is_playing).then_some(RateMismatch::RanOut),
            );
        };
        if !self.is_playing {
            if at.since(came) < DELAY_US {
                return (Reading::MISSING, None);
            }
            (self.is_playing, self.review) = (true, (at, u64::MAX));
        }
        self.phase += self.sender_hz / f64::from(self.tick_hz);
        (reading, self.catch_up(at, at.since(came)))
    }

    /// A sender's clock may run a little fast, and the queue would then grow without end.
    fn catch_up(&mut self, at: Instant, waited_us: u64) -> Option<RateMismatch> {
        let (began, shortest_us) = (self.review.0, self.review.1.min(waited_us));
        if at.since(began) < REVIEW_US {
            self.review.1 = shortest_us;
            return None;
        }
        self.review = (at, u64::MAX);
        let excess_us = if shortest_us > 2 * DELAY_US { shortest_us - DELAY_US } else { 0 };
        let excess = (excess_us as f64 / SECOND_US as f64 * self.sender_hz) as usize;
        let skipped = self.skip(excess) + std::mem::take(&mut self.overflowed);
        (skipped > 0).then_some(RateMismatch::Skipped(skipped))
    }

    fn skip(&mut self, count: usize) -> usize {
        self.waiting.drain(..count.min(self.waiting.len())).count()
    }
}

/// Returns whether the oldest had to go.
fn push_bounded<T>(queue: &mut VecDeque<T>, item: T) -> bool {
    let overflows = queue.len() == MAX_SAMPLES && queue.pop_front().is_some();
    queue.push_back(item);
    overflows
}
