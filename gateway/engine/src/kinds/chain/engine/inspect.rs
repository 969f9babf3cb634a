//! What a chain's engine shows of its items.

use std::ops::Range;

use fogline_core::Key;
use fogline_core::learn::Class;

use super::ChainEngine;
use crate::kinds::chain::items::{ItemOutcome, ItemRecord, ItemResult};
use crate::scores::Prediction;
use crate::task::{Inspect, PastDecision, PastDecisions, SiteVote};

impl ChainEngine {
    fn past_of(&self, source: usize, key: Key, record: &ItemRecord) -> Option<PastDecision> {
        let result = record.result.as_ref()?;
        let past =
            PastDecision::new(key, key.0, Prediction::default().with_class(result.outcome.class()));
        Some(PastDecision {
            doubt: self.doubt(source, result),
            outcome: Some(result.outcome.name()),
            is_rare: result.outcome == ItemOutcome::Passed,
            ..past
        })
    }

    /// A label teaches most of an item that got far, and whose last score was near the threshold.
    fn doubt(&self, source: usize, ItemResult { outcome, sent, scores, .. }: &ItemResult) -> f64 {
        let (sent, binding) = (usize::from(*sent), self.settings.binding_stages());
        let Some(score) = scores.get(sent.wrapping_sub(1)).filter(|_| sent > binding) else {
            return 0.0;
        };
        let threshold = self.planner.tunings[source].thresholds[sent - 1];
        let distance =
            (score - threshold).abs() / (score.abs() + threshold.abs()).max(f32::EPSILON);
        let nearness = if distance.is_finite() { 1.0 - distance } else { 0.0 };
        let depth = (sent - binding) as f32 / (self.settings.stages.len() - binding) as f32;
        f64::from(depth * (nearness + f32::from(*outcome == ItemOutcome::Passed)) / 2.0)
    }
}

impl Inspect for ChainEngine {
    fn records(&self, source: usize, during_us: Range<u64>) -> PastDecisions<'_> {
        let records = self.histories[source].recent.range(Key(during_us.start)..Key(during_us.end));
        Box::new(records.rev().filter_map(move |(key, record)| self.past_of(source, *key, record)))
    }

    fn explain(&self, source: usize, key: Key) -> Option<(PastDecision, Vec<SiteVote>)> {
        let record = self.histories[source].recent.get(&key)?;
        let ItemResult { outcome, sent, scores, .. } = record.result.as_ref()?;
        let votes = self.settings.stages.iter().zip(1..).map(|(stage, number): (_, u8)| {
            let has_passed = if number < *sent { Some(true) } else { outcome.has_passed() };
            let class = has_passed.filter(|_| number <= *sent).map(|it| Class(it.into()));
            let score = scores.get(usize::from(number) - 1).copied();
            SiteVote {
                name: stage.role.name.clone(),
                is_missing: score.is_none(),
                prediction: Prediction::default().with_class(class),
                score,
                ..SiteVote::default()
            }
        });
        Some((self.past_of(source, key, record)?, votes.collect()))
    }
}
