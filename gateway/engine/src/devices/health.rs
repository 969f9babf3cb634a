//! Each device as live, quiet, stale or dead, with the reason. One with several tasks has the worst of its states.

use fogline_core::Instant;
use fogline_core::time::{SECOND_US, Schedule};
use fogline_host::wording::quoted;
use serde::{Deserialize, Serialize};

use super::member::{MISSED_HEARTBEATS, Member, Presence};

/// However short the period, a device is not called quiet or stale over a short delay.
const LEAST_TIMEOUT_US: u64 = 2 * SECOND_US;

impl Member {
    /// `blank_site` is one of its sites that the last decision was made without.
    pub(crate) fn health(
        &self,
        now: Instant,
        schedule: Schedule,
        blank_site: Option<&str>,
    ) -> (DeviceState, String) {
        use DeviceState::*;
        let Schedule { period_us, wait_us, heartbeat_slots, batch_us, .. } = schedule;
        let silent_us = self.heard_at().map_or(0, |at| now.since(at));
        let heartbeat_due_us = (u64::from(heartbeat_slots) + 1) * period_us + wait_us;
        let is_recent = |at| now.since(at) <= (2 * period_us + batch_us).max(LEAST_TIMEOUT_US);
        let (state, reason) = match self.presence() {
            Presence::Declined => {
                return (Dead, format!("it cannot take its role: {}", self.refusal));
            }
            Presence::Silent => {
                return (Dead, format!("it has missed {MISSED_HEARTBEATS} heartbeats"));
            }
            Presence::Absent if self.has_left => {
                (Dead, "it has stopped, or lost its connection to the broker")
            }
            Presence::Absent if self.heard_at().is_none() => {
                (Dead, "it has not connected since the gateway started")
            }
            Presence::Absent => (Dead, "it has been asked to join again, and has not answered"),
            Presence::Welcomed => (Stale, "it has been given its role, and has not reported yet"),
            Presence::Present if silent_us > heartbeat_due_us.max(LEAST_TIMEOUT_US) => {
                (Stale, "its heartbeat is overdue")
            }
            Presence::Present if self.is_untimely() => {
                (Stale, "its reports come too late or too early for their slots")
            }
            Presence::Present if let Some(site) = blank_site => {
                return (
                    Stale,
                    format!("site {} gave no reading for the last decision", quoted(site)),
                );
            }
            Presence::Present if self.reported_at.is_some_and(is_recent) => {
                (Live, "it is reporting")
            }
            Presence::Present => (Quiet, "it has nothing new to report, and its heartbeats come"),
        };
        (state, reason.to_owned())
    }
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceState {
    /// It has just reported.
    Live,
    /// It has nothing to report, and its heartbeats come.
    Quiet,
    /// It is there, but what it last said cannot be relied on.
    Stale,
    /// Nothing waits for it.
    Dead,
}

impl DeviceState {
    pub const NAMED: [(&str, Self); 4] = [
        ("live", Self::Live),
        ("quiet", Self::Quiet),
        ("stale", Self::Stale),
        ("dead", Self::Dead),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceStatus {
    pub name: String,
    pub state: DeviceState,
    pub reason: String,
    /// `None` if it has not been heard since the gateway started.
    pub silent_s: Option<f64>,
    pub readings: ReadingTotals,
}

/// A device's own counts over all its tasks, as of its last heartbeats.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ReadingTotals {
    pub produced: u64,
    pub held_back: u64,
    pub dropped: u64,
}
