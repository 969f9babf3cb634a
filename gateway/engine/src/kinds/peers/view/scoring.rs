//! The sites' decisions against their labels, over the slots of which both are known.

use std::ops::Range;

use fogline_core::Key;
use fogline_core::learn::Class;

use super::{HeardDecision, PeersView, SiteTrack};
use crate::kinds::peers::engine::PeersEngine;
use crate::labels::count;
use crate::scores::{LiveDetection, Prediction, Scoreboard, share};
use crate::task::{PastDecision, Suggestion};

/// Of each site, this many of the last changes are searched for alarms that want a label.
const SEARCHED_CHANGES: usize = 32;
/// An incident opens a few slots after its alarm, and is asked about together with it.
const LULL_SLOTS: u64 = 5;

impl SiteTrack {
    fn has_alarm(&self, keys: Range<Key>) -> bool {
        self.verdicts.within(keys).any(|(_, verdict)| verdict.is_some_and(HeardDecision::is_alarm))
    }
}

impl PeersView {
    /// The last `label_window` slots that are over.
    fn window(&self, now_us: u64) -> Range<Key> {
        let present = self.schedule.slot_at(now_us);
        Key(present.0.saturating_sub(self.label_window))..present
    }

    /// As in a replay, the majority is judged with hindsight.
    pub(super) fn score_window(
        &self,
        engine: &PeersEngine,
        now_us: u64,
    ) -> (Scoreboard, LiveDetection) {
        let (mut score, mut events, mut detected) = (Scoreboard::new(true), 0, 0);
        let (mut calm_slots, mut false_alarms) = (0, 0);
        for (site, track) in self.tracks.iter().enumerate() {
            let mut incidents: Vec<Range<Key>> = Vec::new();
            for (keys, mark) in engine.labelled(site, self.window(now_us)) {
                let Some(label) = mark.class() else { continue };
                for (keys, verdict) in track.verdicts.within(keys.clone()) {
                    let Some(verdict) = verdict else { continue };
                    if label == Class(0) {
                        calm_slots += count(&keys);
                        false_alarms += count(&keys) * u64::from(verdict.is_alarm());
                    }
                    for (keys, last_label) in track.last_labels.within(keys) {
                        let prediction = Prediction::guessing(None, last_label)
                            .with_class(verdict.prediction.class());
                        score.add(prediction, label, count(&keys));
                    }
                }
                match incidents.last_mut() {
                    _ if label == Class(0) => {}
                    Some(last) if last.end == keys.start => last.end = keys.end,
                    _ => incidents.push(keys),
                }
            }
            for Range { start, end } in
                incidents.into_iter().filter(|it| track.verdicts.at(it.start).is_some())
            {
                events += 1;
                detected += u64::from(
                    track.has_alarm(start..end.min(Key(start.0 + self.detect_within_slots))),
                );
            }
        }
        let (detected, false_alarm_rate) =
            (share(detected, events), share(false_alarms, calm_slots));
        (score, LiveDetection { events, detected, false_alarm_rate })
    }

    /// Alarms that nobody has confirmed or denied. Those that
    /// became incidents come first.
    pub fn unlabelled_alarms(&self, engine: &PeersEngine, now_us: u64) -> Vec<Suggestion> {
        let mut found = Vec::new();
        for (site, track) in self.tracks.iter().enumerate() {
            let stretches = track.verdicts.within(self.window(now_us)).rev().take(SEARCHED_CHANGES);
            let alarms: Vec<_> = stretches
                .filter_map(|(keys, verdict)| Some((keys, verdict?)))
                .filter(|(_, verdict)| verdict.is_alarm() || verdict.in_incident)
                .collect();
            for run in alarms
                .chunk_by(|(later, _), (earlier, _)| later.start.0 - earlier.end.0 <= LULL_SLOTS)
            {
                let ((last, _), (first, verdict)) = (&run[0], &run[run.len() - 1]);
                let past = self.past(engine, site, first.start, *verdict);
                if past.given_label().is_none() {
                    let doubt = if run.iter().any(|(_, it)| it.in_incident) { 1.0 } else { 0.5 };
                    found.push(Suggestion {
                        subject: site,
                        decision: PastDecision { doubt, ..past },
                        until_us: Some(self.schedule.start_us(last.end)),
                    });
                }
            }
        }
        found
    }
}
