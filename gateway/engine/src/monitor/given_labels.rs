//! The given labels that stand where a label would go, so that a client can put them back.

use std::ops::Range;

use serde::Serialize;

use super::details::TaskView;
use crate::clock::seconds;
use crate::labels::Label;

const MOST_STRETCHES: usize = 1_000;

#[derive(Clone, Debug, Serialize)]
pub struct GivenLabels {
    by: String,
    /// Whether a label for this subject is for all the others too.
    shared: bool,
    /// The time of the records that were asked about.
    from: f64,
    to: f64,
    /// Oldest first.
    labels: Vec<LabelledStretch>,
    /// Where the first stretch that was left out begins.
    next_from: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
struct LabelledStretch {
    from: f64,
    to: f64,
    class: String,
}

impl TaskView<'_> {
    /// Of the records that a label's `key`, or its `from` and `to`, name. `None` for an id that is not kept.
    pub fn given_labels(&self, place: Label) -> Result<Option<GivenLabels>, String> {
        let (shape, by) = (&self.plan.shape, self.name_of(self.subject));
        let label = Label { by: Some(by.clone().into()), action: Some("withdraw".into()), ..place };
        let resolved = self.plan.resolve(&label)?;
        let during_us = if shape.has_ids() {
            let Some((part, _)) = self.engine.explain(self.subject, resolved.keys.start) else {
                return Ok(None);
            };
            part.unix_us..part.unix_us + 1
        } else {
            shape.time_of(resolved.keys)
        };
        let mut stretches = self.given_stretches(during_us.clone());
        let next = stretches.get(MOST_STRETCHES).map(|(part, _)| seconds(part.start));
        stretches.truncate(MOST_STRETCHES);
        let public = |(part, class): (Range<u64>, String)| LabelledStretch {
            from: seconds(part.start),
            to: seconds(part.end),
            class,
        };
        Ok(Some(GivenLabels {
            by,
            shared: resolved.targets.numbers.len() > 1,
            from: seconds(during_us.start),
            to: seconds(during_us.end),
            labels: stretches.into_iter().map(public).collect(),
            next_from: next,
        }))
    }

    /// At most one more than the limit. Neighbours of one class are joined.
    fn given_stretches(&self, during_us: Range<u64>) -> Vec<(Range<u64>, String)> {
        let (subject, record_us) = (self.subject_name(), self.plan.shape.record_us());
        let mut stretches = Vec::<(Range<u64>, String)>::new();
        for (part, given_name) in self.history.given(subject, during_us) {
            // A class may have been renamed since, and the period may have changed.
            let mark = self.history.mark_at(subject, part.start);
            let class =
                self.class_name(mark.map(|it| it.class)).unwrap_or_else(|| given_name.to_owned());
            let [start, end] =
                [part.start, part.end].map(|it| it.div_ceil(record_us).saturating_mul(record_us));
            match stretches.last_mut() {
                _ if start == end => {}
                Some((last, name)) if last.end == start && *name == class => last.end = end,
                _ => stretches.push((start..end, class)),
            }
            if stretches.len() > MOST_STRETCHES {
                break;
            }
        }
        stretches
    }
}
