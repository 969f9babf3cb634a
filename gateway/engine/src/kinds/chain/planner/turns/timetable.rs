//! A cycle laid out in whole microseconds.

use super::Turn;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Timetable {
    pub length_us: u64,
    pub gap_us: u64,
    /// Where in the cycle each source's turn begins.
    starts_us: Vec<u64>,
    spacing_us: f64,
    has_one_source: bool,
}

impl Timetable {
    pub fn new(turns: &[Turn], discharge_rate: f64, gap_s: f64) -> Self {
        let spacing_us = 1e6 / discharge_rate;
        let (mut starts_us, mut items, mut gaps) = (Vec::new(), 0.0, 0.0);
        let elapsed_us = |items: f64, gaps: f64| whole_us(items * spacing_us + gaps * gap_s * 1e6);
        for turn in turns {
            starts_us.push(elapsed_us(items, gaps));
            items += f64::from(turn.quota);
            gaps += f64::from(turn.quota > 0);
        }
        let length_us = elapsed_us(items, gaps).max(1);
        let gap_us = elapsed_us(0.0, 1.0);
        Self { length_us, gap_us, starts_us, spacing_us, has_one_source: gaps == 1.0 }
    }

    pub fn next_slot_us(&self, source: usize, quota: u32, not_before_us: u64) -> Option<u64> {
        let start_us = *self.starts_us.get(source).filter(|_| quota > 0)?;
        if self.has_one_source {
            return Some(not_before_us);
        }
        let Some(since_first_turn_us) = not_before_us.checked_sub(start_us) else {
            return Some(start_us);
        };
        let into_turn_us = since_first_turn_us % self.length_us;
        let slot_us = ((into_turn_us as f64 / self.spacing_us) as u32..quota)
            .map(|slot| whole_us(f64::from(slot) * self.spacing_us))
            .find(|slot_us| *slot_us >= into_turn_us)
            .unwrap_or(self.length_us);
        Some(not_before_us.saturating_add(slot_us - into_turn_us))
    }
}

/// Rounds down, since a cycle that ran long would let a full queue grow without end.
fn whole_us(time_us: f64) -> u64 {
    const ROUNDING_US: f64 = 1e-4;
    (time_us + ROUNDING_US) as u64
}
