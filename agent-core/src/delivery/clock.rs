//! The gateway's clock, as a device knows it.
//!
//! It is kept as an offset from the device's monotonic clock, so the device's own idea of the
//! date plays no part.

use crate::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Clock {
    /// Wide enough for any two clocks, so that no time wraps into the past.
    offset_us: i128,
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
                Self { offset_us: i128::from(unix_us) - i128::from(midway.as_micros()) }
            })
    }

    /// A clock that shows `unix_us` now.
    pub fn showing(unix_us: u64, now: Instant) -> Self {
        Self::synced(None, now, unix_us, now)
    }

    pub fn unix_us(self, now: Instant) -> u64 {
        saturate(i128::from(now.as_micros()) + self.offset_us)
    }

    /// When the gateway's clock will show `unix_us`; the origin, if that was before it.
    pub fn instant_at(self, unix_us: u64) -> Instant {
        Instant::from_micros(saturate(i128::from(unix_us) - self.offset_us))
    }
}

fn saturate(micros: i128) -> u64 {
    micros.clamp(0, u64::MAX.into()) as u64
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
