//! Single records: one for each column of a timeline, and those that are most worth a label.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::Key;
use serde::Serialize;

use super::details::TaskView;
use super::history::TimeBins;
use crate::clock::seconds;
use crate::history::Mark;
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
    pub(super) fn subject_name(&self) -> &str {
        self.plan.shape.history_name(self.subject)
    }

    fn mark_of(&self, subject: usize, past: &PastDecision) -> Option<Mark> {
        self.history.mark_at(self.plan.shape.history_name(subject), past.unix_us)
    }

    pub(super) fn public_record(&self, subject: usize, past: &PastDecision) -> PublicRecord {
        let mark = self.mark_of(subject, past);
        PublicRecord {
            key: past.key.0.to_string(),
            time_s: seconds(past.unix_us),
            class: self.class_name(past.prediction.class()),
            confidence: past.prediction.confidence(),
            label: self.class_name(mark.map(|mark| mark.class)),
            label_assumed: mark.is_some_and(|mark| mark.is_assumed),
            outcome: past.outcome,
        }
    }

    /// A pass or a label is rare, and so is preferred to what is merely newer.
    pub(super) fn timeline(&self, columns: TimeBins) -> Vec<Option<PublicRecord>> {
        let is_labelled =
            |past: &_| self.mark_of(self.subject, past).is_some_and(|it| !it.is_assumed);
        let pick = |during_us: Range<u64>| {
            let recent = self.engine.records(self.subject, during_us.clone());
            let candidates = recent.take(CANDIDATES_A_COLUMN).chain(self.older_records(during_us));
            let past =
                candidates.min_by_key(|past| std::cmp::Reverse((past.is_rare, is_labelled(past))));
            past.map(|past| self.public_record(self.subject, &past))
        };
        columns.iter().map(pick).collect()
    }

    /// From the history, which has no confidences: the newest slot of a time, and the newest with a label.
    fn older_records(&self, during_us: Range<u64>) -> impl Iterator<Item = PastDecision> {
        let labelled = self.history.given(self.subject_name(), during_us.clone()).next_back();
        let times = [during_us].into_iter().chain(labelled.map(|(part_us, _)| part_us));
        times.filter(|_| !self.plan.shape.has_instants()).filter_map(|during_us| {
            let shape = &self.plan.shape;
            let newest = self.history.recorded(self.subject_name(), during_us).next_back()?;
            let keys = Some(shape.keys_in(newest)).filter(|keys| !keys.is_empty())?;
            self.older_record(Key((keys.end.0 - 1).checked_sub(shape.horizon_slots)?))
        })
    }

    pub(super) fn older_record(&self, key: Key) -> Option<PastDecision> {
        let (shape, subject) = (&self.plan.shape, self.subject_name());
        let about_us = shape.about_us(shape.time_of(key..key.next())).start;
        let decided = self.history.decided(subject, about_us..about_us.saturating_add(1)).next();
        let prediction = decided.map(|(_, prediction)| prediction).unwrap_or_default();
        let is_known = !shape.has_ids() && self.history.has_record(subject, about_us);
        is_known.then(|| PastDecision::new(key, about_us, prediction))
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
            record: self.public_record(*subject, decision),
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
            for past in records
                .filter(|past| past.doubt >= LEAST_DOUBT && self.mark_of(subject, past).is_none())
            {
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
