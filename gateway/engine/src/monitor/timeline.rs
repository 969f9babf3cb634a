//! Single records: one for each column of a timeline, and those that are most worth a label.

use std::collections::BTreeMap;

use serde::Serialize;

use super::details::TaskView;
use super::history::TimeBins;
use crate::clock::seconds;
use crate::task::{PastDecision, Suggestion};

/// A column stands for one of its newest records, out of this many.
const CANDIDATES_A_COLUMN: usize = 64;
/// Suggestions are chosen from this many of the newest records, which the subjects share.
const CANDIDATE_RECORDS: usize = 2_000;
const SUGGESTIONS: usize = 6;
/// Neighbours in time teach much the same, so at most one is taken from this many slots or seconds.
const SUGGESTION_SPACING: u64 = 30;
/// A decision with less doubt than this is not suggested.
const LEAST_DOUBT: f64 = 0.05;

/// A record as the API gives it.
#[derive(Clone, Debug, Serialize)]
pub struct PublicRecord {
    /// As text, since an id can be too large for a browser's numbers.
    key: String,
    time_s: f64,
    class: Option<String>,
    confidence: Option<f64>,
    label: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    label_assumed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LabelSuggestion {
    by: String,
    #[serde(flatten)]
    record: PublicRecord,
    /// Of a peers site: when the alarm or the incident ended, or now.
    #[serde(skip_serializing_if = "Option::is_none")]
    until_s: Option<f64>,
}

impl TaskView<'_> {
    pub(super) fn public_record(&self, past: &PastDecision) -> PublicRecord {
        PublicRecord {
            key: past.key.0.to_string(),
            time_s: seconds(past.unix_us),
            class: self.class_name(past.prediction.class()),
            confidence: past.prediction.confidence(),
            label: self.class_name(past.mark.class()),
            label_assumed: past.mark.is_assumed(),
            outcome: past.outcome,
        }
    }

    /// A pass or a label is rare, and so is preferred to what is merely newer.
    pub(super) fn timeline(&self, columns: TimeBins) -> Vec<Option<PublicRecord>> {
        let rarity = |past: &PastDecision| (past.is_rare, past.given_label().is_some());
        let pick = |during_us| {
            let records = self.engine.records(self.subject, during_us).take(CANDIDATES_A_COLUMN);
            records
                .min_by_key(|past| std::cmp::Reverse(rarity(past)))
                .map(|past| self.public_record(&past))
        };
        columns.iter().map(pick).collect()
    }

    /// The unlabelled records of all subjects whose labels would teach the most, best first.
    pub fn suggestions(&self) -> Vec<LabelSuggestion> {
        let mut found = self
            .monitor
            .view
            .suggestions(self.viewpoint())
            .unwrap_or_else(|| self.doubtful_records());
        let rank = |it: &Suggestion| (it.decision.doubt, it.decision.unix_us);
        found.sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
        let public = |Suggestion { subject, decision, until_us }: &Suggestion| LabelSuggestion {
            by: self.name_of(*subject),
            record: self.public_record(decision),
            until_s: until_us.map(seconds),
        };
        found.iter().take(SUGGESTIONS).map(public).collect()
    }

    fn doubtful_records(&self) -> Vec<Suggestion> {
        let subjects = self.plan.shape.subjects.len();
        let unit_us = self.plan.shape.step_us();
        let mut best = BTreeMap::<_, PastDecision>::new();
        for subject in 0..subjects {
            let records = self
                .engine
                .records(subject, 0..self.now_us)
                .take(CANDIDATE_RECORDS.div_ceil(subjects));
            for past in records.filter(|past| past.mark.is_blank() && past.doubt >= LEAST_DOUBT) {
                let kept = best
                    .entry((subject, past.unix_us / (SUGGESTION_SPACING * unit_us)))
                    .or_insert(past);
                if past.doubt >= kept.doubt {
                    *kept = past;
                }
            }
        }
        best.into_iter()
            .map(|((subject, _), decision)| Suggestion { subject, decision, until_us: None })
            .collect()
    }
}
