//! Makes a state that came and went between two slots count for the later one.
//!
//! A motion sensor is on for seconds, and a button for less. Live inputs and long form both use this.

use fogline_core::Reading;

/// A switch that is on for this many times as long as it is off rests at on, as a door's contact does.
const RESTING_RATIO: u64 = 9;

struct State<T> {
    reading: Reading,
    from_us: u64,
    value: T,
}

/// Follows one sensor. `T` is what the caller wants back of a state.
pub struct PulseDetector<T> {
    current: Option<State<T>>,
    /// The latest state to have ended that was not the resting one.
    pulse: Option<State<T>>,
    /// How long it has been off, and on.
    times_us: [u64; 2],
    has_quantities: bool,
}

impl<T> Default for PulseDetector<T> {
    fn default() -> Self {
        Self { current: None, pulse: None, times_us: [0; 2], has_quantities: false }
    }
}

impl<T> PulseDetector<T> {
    /// Whether it has given a number other than 0 and 1. It has no pulses then, and no words.
    pub fn has_quantities(&self) -> bool {
        self.has_quantities
    }

    /// Takes the sensor's values in the order of time.
    pub fn add(&mut self, at_us: u64, reading: Reading, value: impl FnOnce() -> T) {
        self.has_quantities |= reading.get().is_some() && !reading.is_state();
        if self.has_quantities || self.current.as_ref().is_some_and(|it| it.reading == reading) {
            return;
        }
        let new = State { reading, from_us: at_us, value: value() };
        let Some(ended) = self.current.replace(new) else { return };
        let [off_us, on_us] = self.times_us;
        let resting = Reading::new(f32::from(on_us / RESTING_RATIO > off_us));
        if let Some(level) = ended.reading.quantity() {
            self.times_us[usize::from(level == 1.0)] += at_us.saturating_sub(ended.from_us);
        }
        if ended.reading.get().is_some() && ended.reading != resting {
            self.pulse = Some(ended);
        }
    }

    /// The state that has come and gone since a time, if one has.
    pub fn pulse_after(&self, after_us: u64) -> Option<&T> {
        let pulse =
            self.pulse.as_ref().filter(|it| it.from_us > after_us && !self.has_quantities)?;
        Some(&pulse.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RINGING: f32 = 2e17;
    const IDLE: f32 = 3e17;

    /// What counts for the slot from 1,000 on, in place of the last value.
    fn pulse(values: &[(u64, f32)]) -> Option<f32> {
        let mut detector = PulseDetector::default();
        values.iter().for_each(|&(at_us, it)| detector.add(at_us, Reading::new(it), || it));
        detector.pulse_after(1_000).copied()
    }

    #[test]
    fn a_switch_counts_for_the_slot_in_which_it_fired_whichever_way_it_rests() {
        assert_eq!(pulse(&[(0, 0.0), (1_010, 1.0), (1_020, 0.0)]), Some(1.0));
        assert_eq!(pulse(&[(0, 1.0), (1_010, 0.0), (1_020, 1.0)]), Some(0.0));
        assert_eq!(pulse(&[(0, 0.0), (1_010, 1.0), (1_020, 0.0), (1_030, f32::NAN)]), Some(1.0));
    }

    #[test]
    fn a_state_that_a_slot_has_seen_and_a_short_pause_are_no_pulses() {
        assert_eq!(pulse(&[(0, 0.0), (990, 1.0), (1_020, 0.0)]), None);
        assert_eq!(pulse(&[(0, 0.0), (990, 1.0), (1_020, 0.0), (1_030, 1.0)]), None);
    }

    #[test]
    fn a_word_can_be_a_pulse_and_a_quantity_cannot() {
        assert_eq!(pulse(&[(0, IDLE), (1_010, RINGING), (1_020, IDLE)]), Some(RINGING));
        assert_eq!(pulse(&[(1_010, RINGING), (1_011, f32::NAN)]), Some(RINGING));
        assert_eq!(pulse(&[(0, 2.0), (1_005, 0.0), (1_010, 1.0), (1_020, 0.0)]), None);
    }
}
