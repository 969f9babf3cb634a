//! Time sharing: sources take turns at a pipeline that holds one configuration at a time.
//!
//! A cycle gives each source a turn of whole items, then a gap in which the pipeline drains and is
//! reconfigured. The delay bound holds for periodic arrivals. A cycle has at most [`MOST_ITEMS`].

mod reallocation;
#[cfg(test)]
mod tests;
mod timetable;

use self::timetable::Timetable;
use super::rates;

/// Items in a cycle, so that any quota fits its type: over an hour's at a million a second.
const MOST_ITEMS: f64 = u32::MAX as f64;
/// Bounds each search, as cycles tried × sources, because planning runs in the live loop.
const MOST_WORK: usize = 1 << 16;
/// Keeps a rounding error from costing a whole item.
const ROUNDING_ITEMS: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pipeline {
    /// Items a second that it can start; positive.
    pub discharge_rate: f64,
    /// The longest that an item takes to leave, once discharged.
    pub latency_s: f64,
    pub switch_s: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TurnRequest {
    /// Items a second. A source with none is left out of the cycle.
    pub rate: f64,
    pub importance: f64,
    /// Counted from entering the queue.
    pub deadline_s: f64,
}

/// All zero for a source that is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Turn {
    /// The rate granted.
    pub rate: f64,
    pub quota: u32,
    pub worst_delay_s: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cycle {
    pub length_s: f64,
    /// One for each request, in order.
    pub turns: Vec<Turn>,
    /// Whether any source is granted less than it asked for.
    pub is_reallocated: bool,
    /// The sum of importance × (1 − granted / requested)².
    pub cost: f64,
    timetable: Timetable,
}

/// Even one item a turn misses a deadline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Infeasible {
    /// The one with the tightest deadline.
    pub source: usize,
    /// The shortest deadline that it could have.
    pub least_deadline_s: f64,
    /// What would do instead, unless the gaps and the latency alone use up the deadline.
    pub least_discharge_rate: Option<f64>,
}

/// The shortest cycle that carries the rates on time, or else the one whose cuts cost least.
pub(crate) fn plan(pipeline: Pipeline, requests: &[TurnRequest]) -> Result<Cycle, Infeasible> {
    let turns = TurnPlan::new(pipeline, requests);
    let tightest = (requests.iter().enumerate())
        .filter(|(_, request)| request.rate > 0.0)
        .min_by(|(_, a), (_, b)| a.deadline_s.total_cmp(&b.deadline_s));
    let least_others = turns.sources.len() as f64 - 1.0;
    if let Some((source, request)) = tightest
        && turns.most_others(request) < least_others
    {
        let spare_s = request.deadline_s - turns.gaps_s() - pipeline.latency_s;
        return Err(Infeasible {
            source,
            least_deadline_s: turns.worst_delay_s(least_others),
            least_discharge_rate: (spare_s > 0.0)
                .then(|| (least_others + turns.own_slots()) / spare_s),
        });
    }
    if turns.sources.len() < 2 {
        return Ok(least(pipeline, requests));
    }
    let quotas = turns.admit().unwrap_or_else(|| reallocation::cheapest(&turns));
    Ok(turns.cycle(requests, &quotas))
}

/// One item a turn, whatever the deadlines.
pub(crate) fn least(pipeline: Pipeline, requests: &[TurnRequest]) -> Cycle {
    let turns = TurnPlan::new(pipeline, requests);
    turns.cycle(requests, &vec![1.0; turns.sources.len()])
}

impl Cycle {
    /// The first moment from `not_before_us` on at which the source may start an item, counted
    /// from the start of the first cycle. `None` for a source without turns.
    ///
    /// A lone source may start at any moment; the caller keeps its items [`Self::length_us`] apart.
    pub fn next_slot_us(&self, source: usize, not_before_us: u64) -> Option<u64> {
        self.timetable.next_slot_us(source, self.turns.get(source)?.quota, not_before_us)
    }

    /// The timetable's period, which is never zero.
    pub fn length_us(&self) -> u64 {
        self.timetable.length_us
    }

    /// The pause after each turn.
    pub fn gap_us(&self) -> u64 {
        self.timetable.gap_us
    }
}

/// The sources that take turns. Counts of items are whole numbers, held as floats for the formulas.
struct TurnPlan {
    pipeline: Pipeline,
    sources: Vec<TurnRequest>,
}

impl TurnPlan {
    fn new(pipeline: Pipeline, requests: &[TurnRequest]) -> Self {
        Self { pipeline, sources: requests.iter().filter(|r| r.rate > 0.0).copied().collect() }
    }

    /// A lone source never gives the pipeline up.
    fn gap_s(&self) -> f64 {
        if self.sources.len() < 2 { 0.0 } else { self.pipeline.latency_s + self.pipeline.switch_s }
    }

    fn gaps_s(&self) -> f64 {
        self.sources.len() as f64 * self.gap_s()
    }

    fn length_s(&self, items: f64) -> f64 {
        self.gaps_s() + items / self.pipeline.discharge_rate
    }

    /// An item's own discharge, and the last slot of its turn, which it may just have missed.
    fn own_slots(&self) -> f64 {
        if self.sources.len() < 2 { 1.0 } else { 2.0 }
    }

    /// A source's delay bound, when the other sources' quotas add up to `others`.
    fn worst_delay_s(&self, others: f64) -> f64 {
        self.length_s(others + self.own_slots()) + self.pipeline.latency_s
    }

    /// The most that the other sources' quotas may add up to, if this one is to be on time.
    fn most_others(&self, request: &TurnRequest) -> f64 {
        let spare_s = request.deadline_s - self.worst_delay_s(0.0);
        (spare_s * self.pipeline.discharge_rate + ROUNDING_ITEMS).floor()
    }

    fn most_tries(&self) -> usize {
        (MOST_WORK / self.sources.len()).max(64)
    }

    /// The least quotas that carry the requested rates, if they are on time.
    fn admit(&self) -> Option<Vec<f64>> {
        let rate: f64 = self.sources.iter().map(|source| source.rate).sum();
        let utilisation = rate / self.pipeline.discharge_rate;
        if utilisation >= 1.0 {
            return None;
        }
        // No cycle of whole items is shorter than the fluid one, so the climb can start there.
        let mut length_s = self.gaps_s() / (1.0 - utilisation) * (1.0 - 1e-9);
        for _ in 0..self.most_tries() {
            let quotas: Vec<f64> = self.sources.iter().map(|s| needed(s, length_s)).collect();
            let items: f64 = quotas.iter().sum();
            // Quotas only grow from here, and every delay with them.
            let is_late = |(source, quota)| items - quota > self.most_others(source);
            if items > MOST_ITEMS || self.sources.iter().zip(&quotas).any(is_late) {
                return None;
            }
            if self.length_s(items) <= length_s {
                return Some(quotas);
            }
            length_s = self.length_s(items);
        }
        None
    }

    /// `quotas` has one entry for each of the `requests` that has a rate.
    fn cycle(&self, requests: &[TurnRequest], quotas: &[f64]) -> Cycle {
        let items = quotas.iter().fold(0.0, |sum, quota| sum + quota);
        let length_s = self.length_s(items);
        let mut turns = vec![Turn::default(); requests.len()];
        let taken = turns.iter_mut().zip(requests).filter(|(_, request)| request.rate > 0.0);
        let (mut cost, mut is_reallocated) = (0.0, false);
        for ((turn, request), &quota) in taken.zip(quotas) {
            let is_cut = quota < needed(request, length_s);
            *turn = Turn {
                rate: if is_cut { quota / length_s } else { request.rate },
                quota: quota as u32,
                worst_delay_s: self.worst_delay_s(items - quota),
            };
            cost += rates::cost(request, turn.rate);
            is_reallocated |= is_cut;
        }
        let timetable = Timetable::new(&turns, self.pipeline.discharge_rate, self.gap_s());
        Cycle { length_s, turns, is_reallocated, cost, timetable }
    }
}

/// The quota that carries a source's whole rate in a cycle of this length.
fn needed(request: &TurnRequest, length_s: f64) -> f64 {
    (request.rate * length_s - ROUNDING_ITEMS).ceil().max(1.0)
}
