//! Features over time, which are derived from a subject's readings slot by slot.
//!
//! Every reading gets the same features, since nothing says beforehand which is a switch. A trend
//! of a switch that is off is its recent activity. None looks back much further than
//! [`LEAD_IN_SLOTS`], so they can be derived again from the history.

use std::f32::consts::TAU;

use fogline_core::kinds::fusion::shortened;
use fogline_core::snapshot::{Restored, require};
use fogline_core::{Reading, stored};

use crate::record::{ACTIVITY_SLOTS, RecordShape, TRACKED_FEATURES, TREND_SLOTS};
use crate::stored::{CoreState, Persistent};

pub const LEAD_IN_SLOTS: u64 = 1_024;
/// A lone value counts as at most this many times the size of those around it.
const MAX_SPIKE: f32 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct LocalTime {
    /// With its fraction.
    pub hour: f32,
    pub is_weekend: bool,
}

/// One reading's past.
#[derive(Clone, Copy, Default)]
struct Track {
    /// It joins the means only once the next value has shown that it is no spike.
    last: Reading,
    /// The value before that, which has joined them.
    earlier: Reading,
    means: [f32; TREND_SLOTS.len()],
    steps: [f32; ACTIVITY_SLOTS.len()],
    still_slots: u16,
}

stored!(Track { last, earlier, means, steps, still_slots });

/// A word has no size, so it counts as on, and any change of it as a step of 1.
fn level(reading: Reading) -> f32 {
    reading.quantity().unwrap_or(1.0)
}

fn step(from: Reading, to: Reading) -> f32 {
    from.quantity().zip(to.quantity()).map_or(f32::from(from != to), |(from, to)| (to - from).abs())
}

/// Moves a running mean towards a value that has held for some slots.
fn approach(mean: f32, value: f32, span: u16, slots: u16) -> f32 {
    let kept = 1.0 - 1.0 / f32::from(span);
    value + (mean - value) * if slots == 1 { kept } else { libm::powf(kept, slots.into()) }
}

impl Track {
    /// Takes a value that comes some slots after the last. It is not missing.
    fn add(&mut self, value: Reading, slots: u16) {
        if self.last.get().is_none() {
            *self = Self { last: value, still_slots: LEAD_IN_SLOTS as u16, ..Self::default() };
            self.means.fill(level(value));
            return;
        }
        let around = [self.earlier, value].into_iter().filter_map(Reading::quantity);
        let limit = MAX_SPIKE * around.fold(1.0, |size, it| it.abs().max(size));
        let last =
            self.last.quantity().map_or(self.last, |it| Reading::new(it.clamp(-limit, limit)));
        if self.earlier.get().is_none() {
            self.earlier = last;
            self.means.fill(level(last));
        }
        for (mean, span) in self.means.iter_mut().zip(TREND_SLOTS) {
            *mean = approach(*mean, level(last), span, slots);
        }
        for (mean, span) in self.steps.iter_mut().zip(ACTIVITY_SLOTS) {
            *mean = approach(*mean, step(self.earlier, last), span, 1);
            *mean = if slots > 1 { approach(*mean, 0.0, span, slots - 1) } else { *mean };
        }
        let still_slots = self.still_slots.saturating_add(slots).min(LEAD_IN_SLOTS as u16);
        self.still_slots = if value == self.last { still_slots } else { 0 };
        (self.earlier, self.last) = (last, value);
    }

    fn features(&self, least_still_slots: u16) -> impl Iterator<Item = f32> {
        let newest_step = self.earlier.get().map_or(0.0, |_| step(self.earlier, self.last));
        let trends = self.means.map(|mean| level(self.last) - mean);
        let steps = self.steps.into_iter().zip(ACTIVITY_SLOTS);
        let activities = steps.map(move |(mean, span)| approach(mean, newest_step, span, 1));
        let since_change = libm::log2f(1.0 + f32::from(self.still_slots));
        let changed_last = f32::from(self.still_slots <= least_still_slots);
        trends.into_iter().chain(activities).chain([since_change, changed_last])
    }
}

pub struct FeatureTracker {
    shape: RecordShape,
    /// Each after the last slot in which it had a value. Empty until the first slot.
    tracks: Vec<(u64, Track)>,
}

impl FeatureTracker {
    pub fn new(shape: RecordShape) -> Self {
        Self { shape, tracks: Vec::new() }
    }

    /// Takes a slot's readings, and appends their features. A slot that is not later than the last
    /// one, or far later, starts a new past.
    pub fn extend(&mut self, slot: u64, time: LocalTime, record: &mut Vec<Reading>) {
        if !self.shape.has_features_over_time() {
            return;
        }
        self.tracks.resize(self.shape.readings, Default::default());
        record.reserve_exact(self.shape.width() - record.len());
        let mut least_still_slots = u16::MAX;
        for ((last_slot, track), &value) in self.tracks.iter_mut().zip(&*record) {
            if value.get().is_none() {
                continue;
            }
            let slots = slot.wrapping_sub(std::mem::replace(last_slot, slot));
            if !(1..=LEAD_IN_SLOTS).contains(&slots) {
                *track = Track::default();
            }
            track.add(value, slots as u16);
            if value.is_state() {
                least_still_slots = least_still_slots.min(track.still_slots);
            }
        }
        for (place, (_, track)) in self.tracks.iter().enumerate() {
            match record[place].get() {
                Some(_) => record.extend(track.features(least_still_slots).map(rounded)),
                None => record.extend([Reading::MISSING; TRACKED_FEATURES.len()]),
            }
        }
        let (sine, cosine) = libm::sincosf(TAU * time.hour / 24.0);
        record.extend([time.hour, sine, cosine, time.is_weekend.into()].map(rounded));
    }
}

/// To its leading two bytes, since every recent record keeps its features for a late label.
fn rounded(value: f32) -> Reading {
    shortened(Reading::new(value), 2)
}

impl Persistent for FeatureTracker {
    type Stored<'a> = Vec<(u64, CoreState)>;

    fn to_stored(&self) -> Self::Stored<'_> {
        self.tracks.iter().map(|(slot, track)| (*slot, CoreState::of(track))).collect()
    }

    fn restore(&mut self, stored: Self::Stored<'_>) -> Restored {
        require(stored.is_empty() || stored.len() == self.shape.readings)?;
        self.tracks.resize(stored.len(), Default::default());
        self.tracks.iter_mut().zip(stored).try_for_each(|((last_slot, track), (slot, state))| {
            *last_slot = slot;
            state.restore_into(track)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Feature;

    const NOON: LocalTime = LocalTime { hour: 12.0, is_weekend: false };

    /// The last record, after these rows in slots from 1.
    fn last_record<const N: usize>(rows: &[[f32; N]]) -> impl Fn(usize, Feature) -> f32 + use<N> {
        let shape = RecordShape::plain(N, 2, 1_440).over_time();
        let (mut tracker, mut record) = (FeatureTracker::new(shape), Vec::new());
        for (slot, row) in (1..).zip(rows) {
            record = row.map(Reading::new).into();
            tracker.extend(slot, NOON, &mut record);
        }
        assert_eq!(record.len(), shape.width());
        move |reading, feature| {
            let column =
                (0..shape.width()).find(|it| shape.meaning(*it) == (Some(reading), feature));
            record[column.unwrap()].into()
        }
    }

    #[test]
    fn a_steady_rise_has_a_trend_of_its_slope_times_the_span() {
        let feature = last_record(&Vec::from_iter((0..200_u8).map(|it| [400.0 + f32::from(it)])));
        assert_eq!([2, 8].map(|span| feature(0, Feature::Trend(span))), [2.0, 8.0]);
        assert_eq!(feature(0, Feature::Activity(4)), 1.0);
    }

    #[test]
    fn it_knows_when_each_switch_changed_and_which_was_last() {
        let mut rows = vec![[0.0, 0.0], [1.0, 0.0]];
        rows.extend([[1.0, 0.0]; 3].into_iter().chain([[1.0, 1.0]; 4]));
        let feature = last_record(&rows);
        assert_eq!([0, 1].map(|it| feature(it, Feature::SinceChange)), [3.0, 2.0]);
        assert_eq!([0, 1].map(|it| feature(it, Feature::ChangedLast)), [0.0, 1.0]);
    }

    #[test]
    fn an_absurd_value_is_soon_forgotten_wherever_it_comes() {
        for place in [0, 1, 50] {
            let mut rows = [[21.0]; 300];
            rows[place] = [4.3e9];
            let feature = last_record(&rows);
            assert!(feature(0, Feature::Trend(32)).abs() < 0.1, "at {place}");
            assert!(feature(0, Feature::Trend(256)).abs() < 21.0, "at {place}");
        }
    }

    #[test]
    fn a_missing_reading_has_missing_features_and_keeps_its_past() {
        assert!(last_record(&[[0.0], [f32::NAN]])(0, Feature::SinceChange).is_nan());
        let feature = last_record(&[[0.0], [1.0], [f32::NAN], [f32::NAN], [1.0]]);
        assert_eq!(feature(0, Feature::SinceChange), 2.0);
    }
}
