//! The gateway's clock, as a device knows it.
//!
//! It is kept relative to the device's monotonic clock, so the device's own idea of the
//! date plays no part.

use crate::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Clock {
    /// One moment on both clocks. An offset would not fit 64 bits.
    own_us: u64,
    unix_us: u64,
}

impl Clock {
    /// The clock after the gateway answered `unix_us` to a question put at `asked_at`.
    ///
    /// The gateway read its clock at some point of the round trip. A `known` clock that agrees
    /// with that is kept, so that one slow answer cannot spoil a good offset.
    pub fn synced(known: Option<Self>, asked_at: Instant, unix_us: u64, now: Instant) -> Self {
        known
            .filter(|clock| (clock.unix_us(asked_at)..=clock.unix_us(now)).contains(&unix_us))
            .unwrap_or_else(|| {
                let midway = asked_at.after(now.since(asked_at) / 2);
                Self::showing(unix_us, midway)
            })
    }

    /// A clock that shows `unix_us` now.
    pub fn showing(unix_us: u64, now: Instant) -> Self {
        Self { own_us: now.as_micros(), unix_us }
    }

    pub fn unix_us(self, now: Instant) -> u64 {
        translate(now.as_micros(), self.own_us, self.unix_us)
    }

    /// When the gateway's clock will show `unix_us`; the origin, if that was before it.
    pub fn instant_at(self, unix_us: u64) -> Instant {
        Instant::from_micros(translate(unix_us, self.unix_us, self.own_us))
    }
}

/// Converts a time between two clocks that showed `from` and `to` at the same moment. It saturates.
fn translate(micros: u64, from: u64, to: u64) -> u64 {
    match micros.checked_sub(from) {
        Some(later) => to.saturating_add(later),
        None => to.saturating_sub(from - micros),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn at(micros: u64) -> Instant {
        Instant::from_micros(micros)
    }

    #[test]
    fn the_answer_is_taken_to_come_from_the_middle_of_the_round_trip() {
        let clock = Clock::synced(None, at(100), 5_000, at(140));
        assert_eq!(clock.unix_us(at(140)), 5_020);
        assert_eq!(clock.instant_at(6_000), at(1_120));
        assert_eq!(clock.instant_at(10), at(0));
    }

    #[test]
    fn a_slow_answer_keeps_a_good_offset_and_a_contradiction_replaces_it() {
        let good = Clock::synced(None, at(100), 5_000, at(100));
        assert_eq!(Clock::synced(Some(good), at(200), 5_101, at(90_000)), good);
        assert_eq!(Clock::synced(Some(good), at(200), 7, at(202)).unix_us(at(202)), 8);
    }
}
