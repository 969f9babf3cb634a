//! When each source may start an item, under `turns`.

use super::turns::Cycle;

pub(super) struct Timetable {
    /// With the time at which its first cycle began.
    current: (u64, Cycle),
    /// Plans change only between two cycles.
    next: Option<(u64, Cycle)>,
    /// For each source, the moment after the last slot that it used.
    free_from_us: Vec<u64>,
}

impl Timetable {
    pub fn new(now_us: u64, cycle: Cycle) -> Self {
        Self { free_from_us: vec![0; cycle.turns.len()], current: (now_us, cycle), next: None }
    }

    pub fn change(&mut self, now_us: u64, cycle: Cycle) {
        if let Some(begun) = self.next.take_if(|(start_us, _)| *start_us <= now_us) {
            self.current = begun;
        }
        let (start_us, current) = &self.current;
        let length_us = current.length_us().max(1);
        let boundary_us = start_us + now_us.saturating_sub(*start_us).next_multiple_of(length_us);
        self.next = (cycle != *current).then_some((boundary_us, cycle));
    }

    /// The slot of a source's next item, which has been waiting since some time.
    pub fn slot_us(&self, source: usize, waiting_since_us: u64) -> Option<u64> {
        let from_us = waiting_since_us.max(self.free_from_us[source]);
        let slot_in = |(start_us, cycle): &(u64, Cycle)| {
            Some(start_us + cycle.next_slot_us(source, from_us.saturating_sub(*start_us))?)
        };
        match (slot_in(&self.current), &self.next) {
            (slot_us, Some(next)) if slot_us.is_none_or(|slot_us| slot_us >= next.0) => {
                slot_in(next)
            }
            (slot_us, _) => slot_us,
        }
    }

    pub fn use_slot(&mut self, source: usize, slot_us: u64) {
        let (_, cycle) = &self.current;
        // A lone source has no fixed slots, and only keeps its items apart.
        let is_alone = cycle.turns.iter().filter(|turn| turn.quota > 0).nth(1).is_none();
        self.free_from_us[source] = slot_us + if is_alone { cycle.length_us().max(1) } else { 1 };
    }
}
