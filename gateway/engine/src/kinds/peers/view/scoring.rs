//! The sites' decisions against their labels, over the slots of which both are known.

use std::ops::Range;

use fogline_core::Key;
use fogline_core::learn::Class;

use super::PeersView;
use crate::history::ScoredStretch;
use crate::scores::{LiveDetection, Scoreboard, share};
use crate::task::Viewpoint;

impl PeersView {
    /// The last `label_window` slots that are over.
    pub(super) fn window(&self, now_us: u64) -> Range<Key> {
        let present = self.schedule.slot_at(now_us);
        Key(present.0.saturating_sub(self.label_window))..present
    }

    /// Against the labels that were given. As in a replay, the majority is judged with hindsight,
    /// and an alarm is false wherever there is taken to be no incident.
    pub(super) fn score_window(
        &self,
        at: Viewpoint<'_>,
        sites: Range<usize>,
    ) -> (Scoreboard, LiveDetection) {
        let (mut score, mut events, mut detected) = (Scoreboard::new(true), 0, 0);
        let (mut calm_slots, mut false_alarms) = (0, 0);
        let (shape, within_us) =
            (&at.plan.shape, self.detect_within_slots * self.schedule.period_us);
        for subject in &shape.subjects[sites] {
            // The start and the end of the last incident, and whether it has been detected.
            let mut incident: Option<(Range<u64>, bool)> = None;
            for stretch in at.history.scored(&subject.name, shape.time_of(self.window(at.now_us))) {
                let ScoredStretch { during_us, prediction, mark } = stretch;
                let (slots, is_alarm) =
                    (at.history.records_in(&during_us), prediction.class() == Some(Class(1)));
                if !mark.is_assumed {
                    score.add(prediction, mark.class, slots);
                }
                if mark.class == Class(0) {
                    calm_slots += slots;
                    false_alarms += slots * u64::from(is_alarm);
                    continue;
                }
                incident.take_if(|(so_far_us, _)| so_far_us.end != during_us.start);
                events += u64::from(incident.is_none());
                let (so_far_us, is_detected) = incident.get_or_insert((during_us.clone(), false));
                so_far_us.end = during_us.end;
                if is_alarm && during_us.start < so_far_us.start + within_us {
                    detected += u64::from(!std::mem::replace(is_detected, true));
                }
            }
        }
        let (detected, false_alarm_rate) =
            (share(detected, events), share(false_alarms, calm_slots));
        (score, LiveDetection { events, detected, false_alarm_rate })
    }
}
