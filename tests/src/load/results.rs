//! What became of each record that was offered.

use std::ops::Range;

use serde::Deserialize;

use super::topology::Topology;

/// A decision that comes later than this after its slot began does not count. It is the gateway's `wait`.
pub(super) const PATIENCE_US: u64 = 500_000;

/// What a load's measured slots came to.
#[derive(Clone, Debug, Default)]
pub struct LoadResults {
    /// The records that the schedule called for, sent or not.
    pub offered: usize,
    /// Those that were decided in time, from all their readings, and by a model that is trained.
    pub decided: usize,
    /// Those of them whose class was right.
    pub right: usize,
    /// From just before a record's last message was written until its decision was read, for every
    /// decision, in rising order.
    pub delays_ms: Vec<f64>,
    /// By how much the last quarter of the records were decided later in their slots than the
    /// first quarter, at the median.
    pub lag_growth_ms: f64,
    /// The labels that were sent.
    pub labels: usize,
    /// Those whose receipt says `learned`.
    pub learned: usize,
}

/// The value that this share of a sorted list does not exceed. NaN for an empty one.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let rank = (share * sorted.len() as f64).ceil() as usize;
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

#[derive(Deserialize)]
struct DecisionMessage<'a> {
    key: u64,
    /// Without it, every room.
    by: Option<&'a str>,
    class: Option<&'a str>,
    status: Option<&'a str>,
}

#[derive(Clone, Copy, Default)]
struct TrackedRecord {
    sent_us: u64,
    decided_us: Option<u64>,
    is_whole: bool,
    is_right: bool,
}

pub(super) struct RecordTracker {
    topology: Topology,
    keys: Range<u64>,
    records: Vec<TrackedRecord>,
}

impl RecordTracker {
    /// It ignores all slots but these.
    pub fn new(topology: Topology, keys: Range<u64>) -> Self {
        let records = vec![TrackedRecord::default(); keys.clone().count() * topology.rooms()];
        Self { topology, keys, records }
    }

    fn record(&mut self, room: usize, key: u64) -> Option<&mut TrackedRecord> {
        let slot = key.checked_sub(self.keys.start)? as usize;
        self.records.get_mut(slot * self.topology.rooms() + room)
    }

    pub fn handle_sent(&mut self, now_us: u64, device: usize, key: u64) {
        if let Some(record) = self.record(self.topology.room_of(device), key) {
            record.sent_us = now_us;
        }
    }

    pub fn handle_decision(&mut self, now_us: u64, payload: &[u8]) {
        let DecisionMessage { key, by, class, status } =
            serde_json::from_slice(payload).expect("a decision");
        let room = by.map(|by| by[1..].parse::<usize>().expect("a room's number"));
        for room in room.map_or(0..self.topology.rooms(), |room| room..room + 1) {
            let truth = if self.topology.class(room, key) { "1" } else { "0" };
            if let Some(record) = self.record(room, key) {
                record.decided_us = Some(now_us);
                record.is_whole = status.is_none_or(|status| status == "ok");
                record.is_right = class == Some(truth);
            }
        }
    }

    pub fn is_complete(&self) -> bool {
        self.records.iter().all(|record| record.decided_us.is_some())
    }

    /// A decision counts if it came within `limit_us` of its slot's start.
    pub fn outcome(&self, limit_us: u64) -> LoadResults {
        let lag_us = |place: usize| {
            let key = self.keys.start + (place / self.topology.rooms()) as u64;
            Some(self.records[place].decided_us?.saturating_sub(key * self.topology.period_us()))
        };
        let offered = self.records.len();
        let decided = (0..offered)
            .filter(|place| lag_us(*place).is_some_and(|lag_us| lag_us <= limit_us))
            .map(|place| self.records[place])
            .filter(|record| record.is_whole);
        let delays_us = (self.records.iter().filter(|record| record.sent_us > 0))
            .filter_map(|record| Some(record.decided_us?.saturating_sub(record.sent_us)));
        let median_lag_ms =
            |places: Range<usize>| quantile(&sorted_ms(places.filter_map(lag_us)), 0.5);
        LoadResults {
            offered,
            decided: decided.clone().count(),
            right: decided.filter(|record| record.is_right).count(),
            delays_ms: sorted_ms(delays_us),
            lag_growth_ms: median_lag_ms(offered * 3 / 4..offered) - median_lag_ms(0..offered / 4),
            ..LoadResults::default()
        }
    }
}

fn sorted_ms(times_us: impl Iterator<Item = u64>) -> Vec<f64> {
    let mut times_ms = Vec::from_iter(times_us.map(|time_us| time_us as f64 / 1e3));
    times_ms.sort_by(f64::total_cmp);
    times_ms
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::Shape;
    use super::*;

    #[test]
    fn late_degraded_and_absent_decisions_do_not_count() {
        let topology = Topology { shape: Shape::Fleet, devices: 4, period: Duration::from_secs(1) };
        let mut tracker = RecordTracker::new(topology, 10..15);
        for (key, status, lag_us) in [
            (9, "ok", 1_000),
            (10, "ok", 2_000),
            (11, "degraded", 3_000),
            (13, "ok", PATIENCE_US + 1_000),
        ] {
            tracker.handle_sent(key * 1_000_000 + 1_000, 3, key);
            let decision = format!(r#"{{"key":{key},"by":"r0","status":"{status}"}}"#);
            tracker.handle_decision(key * 1_000_000 + lag_us, decision.as_bytes());
        }
        let outcome = tracker.outcome(PATIENCE_US);
        assert_eq!((outcome.offered, outcome.decided), (5, 1));
        assert_eq!(outcome.delays_ms, [1.0, 2.0, 500.0]);
        assert_eq!(outcome.lag_growth_ms, 499.0);
    }
}
