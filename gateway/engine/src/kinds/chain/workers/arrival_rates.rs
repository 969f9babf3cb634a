//! How many items a second come to each stage from each source, lately.

use fogline_core::time::SECOND_US;

use crate::kinds::chain::settings::ChainSettings;

/// What is kept of the past at each plan.
const KEPT: f64 = 0.8;

pub(crate) struct ArrivalRates {
    /// By source and stage, fading: the items that the thresholds sent there.
    counts: Vec<Vec<f64>>,
    /// The time that they stand for.
    span_s: f64,
    /// `None` before the first item.
    read_at_us: Option<u64>,
    has_faded: bool,
}

impl ArrivalRates {
    /// It starts as if a second had gone by at the declared rates, and no item has got further.
    pub fn new(settings: &ChainSettings) -> Self {
        let later = vec![0.0; settings.stages.len() - 1];
        let counts = settings.sources.iter().map(|source| [&[source.rate], &later[..]].concat());
        Self { counts: counts.collect(), span_s: 1.0, read_at_us: None, has_faded: false }
    }

    pub fn count(&mut self, now_us: u64, source: usize, stage: usize) {
        self.read_at_us.get_or_insert(now_us);
        self.counts[source][stage] += 1.0;
    }

    /// Brings the rates up to now.
    pub fn read(&mut self, now_us: u64) {
        let Some(read_at_us) = &mut self.read_at_us else { return };
        let elapsed_us = now_us.saturating_sub(std::mem::replace(read_at_us, now_us));
        self.span_s += elapsed_us as f64 / SECOND_US as f64;
    }

    pub fn fade(&mut self) {
        self.has_faded |= self.read_at_us.is_some();
        self.span_s *= KEPT;
        self.counts.iter_mut().flatten().for_each(|count| *count *= KEPT);
    }

    pub fn rate(&self, source: usize, stage: usize) -> f64 {
        self.counts[source][stage] / self.span_s.max(1e-6)
    }

    /// The share of all items that is sent to a stage: all of them, until that has been measured.
    pub fn reach(&self, stage: usize) -> f64 {
        let total = |stage: usize| self.counts.iter().map(|counts| counts[stage]).sum::<f64>();
        if self.has_faded && total(0) > 0.0 { (total(stage) / total(0)).min(1.0) } else { 1.0 }
    }
}
