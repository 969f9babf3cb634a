//! Single records, one for each column of a timeline.

use std::ops::Range;

use fogline_core::Key;
use serde::Serialize;

use super::details::TaskView;
use super::history::TimeBins;
use crate::clock::seconds;
use crate::history::Mark;
use crate::task::PastDecision;

/// A column stands for one of its newest records, out of this many.
const CANDIDATES_A_COLUMN: usize = 64;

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

impl TaskView<'_> {
    pub(super) fn subject_name(&self) -> &str {
        self.plan.shape.history_name(self.subject)
    }

    pub(super) fn mark_of(&self, subject: usize, past: &PastDecision) -> Option<Mark> {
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
}
