//! How well sites detect events, by their alarms and by the incidents that an operator sees.
//!
//! An event is a run of 1s in one site's label.

use fogline_core::time::SECOND_US;
use serde::{Deserialize, Serialize};

use super::scoreboard::share;

/// The event that a site is in.
#[derive(Clone, Copy, Debug, Default)]
struct LabelledEvent {
    is_scored: bool,
    rows: u64,
    has_alarm: bool,
    has_incident: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct EventTrack {
    event: Option<LabelledEvent>,
    /// While an incident is open, whether it counts as false so far.
    incident: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct DetectionCounter {
    period_us: u64,
    within_rows: u64,
    tracks: Vec<EventTrack>,
    events: u64,
    detected: u64,
    rows_to_detect: u64,
    opened_in_time: u64,
    quiet_rows: u64,
    false_alarms: u64,
    labelled_rows: u64,
    incidents: u64,
    false_incidents: u64,
}

/// A share is `None` if there was nothing to count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Detection {
    pub events: u64,
    /// The share of them with an alarm within `detect_within`.
    pub detected: Option<f64>,
    /// The mean time from their first row to that alarm.
    pub time_to_detect_s: Option<f64>,
    /// The share of them in which an incident opened within that time.
    pub opened_in_time: Option<f64>,
    /// Alarms for each row labelled 0.
    pub false_alarm_rate: Option<f64>,
    pub incidents: u64,
    /// Incidents that overlap no event, for each site that has labels.
    pub false_incidents_per_day: Option<f64>,
}

impl DetectionCounter {
    pub fn new(sites: usize, period_us: u64, within_us: u64) -> Self {
        Self {
            period_us,
            within_rows: within_us.div_ceil(period_us),
            tracks: vec![EventTrack::default(); sites],
            ..Self::default()
        }
    }

    /// Takes every row of a site in order. Those that are not scored still show where events begin.
    pub fn add(
        &mut self,
        site: usize,
        is_scored: bool,
        label: Option<bool>,
        alarm: bool,
        in_incident: bool,
    ) {
        let EventTrack { event, incident } = &mut self.tracks[site];
        let opens = in_incident && incident.is_none();
        if opens {
            *incident = Some(is_scored && label.is_some());
            self.incidents += u64::from(is_scored);
            self.false_incidents += u64::from(*incident == Some(true));
        }
        incident.take_if(|_| !in_incident);
        self.labelled_rows += u64::from(is_scored && label.is_some());
        if label == Some(false) {
            *event = None;
            self.quiet_rows += u64::from(is_scored);
            self.false_alarms += u64::from(is_scored && alarm);
        } else if label == Some(true) {
            self.false_incidents -= u64::from(incident.as_mut().is_some_and(std::mem::take));
            self.events += u64::from(is_scored && event.is_none());
            let event =
                event.get_or_insert(LabelledEvent { is_scored, ..LabelledEvent::default() });
            if event.is_scored && event.rows < self.within_rows {
                if alarm && !std::mem::replace(&mut event.has_alarm, true) {
                    (self.detected, self.rows_to_detect) =
                        (self.detected + 1, self.rows_to_detect + event.rows);
                }
                self.opened_in_time +=
                    u64::from(opens && !std::mem::replace(&mut event.has_incident, true));
            }
            event.rows += 1;
        }
    }

    pub fn summary(&self) -> Detection {
        let period_s = self.period_us as f64 / SECOND_US as f64;
        Detection {
            events: self.events,
            detected: share(self.detected, self.events),
            time_to_detect_s: share(self.rows_to_detect, self.detected).map(|rows| rows * period_s),
            opened_in_time: share(self.opened_in_time, self.events),
            false_alarm_rate: share(self.false_alarms, self.quiet_rows),
            incidents: self.incidents,
            false_incidents_per_day: share(self.false_incidents, self.labelled_rows)
                .map(|per_row| per_row * 86_400.0 / period_s),
        }
    }
}

/// Shares are `None` where there was nothing to count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveDetection {
    /// Runs of slots that are labelled 1 at one site.
    pub events: u64,
    /// The share of them with an alarm within `detect_within`.
    pub detected: Option<f64>,
    /// Alarms for each slot that is labelled 0.
    pub false_alarm_rate: Option<f64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_is_detected_by_an_alarm_in_its_first_rows_and_an_incident_is_false_if_it_overlaps_none()
     {
        let [scored, labels, alarms, incidents] = [
            "00111111111111111111",
            "01110011110011110000",
            "00110001000000011000",
            "00000001110000000110",
        ];
        let mut detections = DetectionCounter::new(1, 3_600 * SECOND_US, 3 * 3_600 * SECOND_US);
        for row in 0..labels.len() {
            let [is_scored, label, alarm, incident] =
                [scored, labels, alarms, incidents].map(|flags| flags.as_bytes()[row] == b'1');
            detections.add(0, is_scored, Some(label), alarm, incident);
        }
        let expected = Detection {
            events: 2,
            detected: Some(0.5),
            time_to_detect_s: Some(3_600.0),
            opened_in_time: Some(0.5),
            false_alarm_rate: Some(1.0 / 8.0),
            incidents: 2,
            false_incidents_per_day: Some(1.0 / 18.0 * 86_400.0 / 3_600.0),
        };
        assert_eq!(detections.summary(), expected);
    }
}
