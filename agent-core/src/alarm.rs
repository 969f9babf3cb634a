//! The one alarm machine: one event when an alarm opens, and one when it clears.
//!
//! ChangeDetector is weighed in the caller's unit. A peers site counts slots, and the gateway time.

use crate::time::Key;

/// The start or the end of an incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    /// It has opened.
    Opened,
    /// It has cleared.
    Cleared,
}

/// By how much the evidence for a change must outweigh that against it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hysteresis {
    /// While the alarm is closed.
    pub to_open: u64,
    /// While it is open.
    pub to_clear: u64,
}

/// An alarm, and the evidence that it should change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alarm {
    lead: u64,
    opened: Option<Key>,
}

crate::stored!(Alarm { lead, opened });

impl Alarm {
    /// One with no evidence either way, which is open if it has the key that it `opened` with.
    pub fn new(opened: Option<Key>) -> Self {
        Self { lead: 0, opened }
    }

    /// The key with which it opened, while it is open.
    pub fn opened(&self) -> Option<Key> {
        self.opened
    }

    /// Takes evidence for a change.
    pub fn support(&mut self, weight: u64) {
        self.lead = self.lead.saturating_add(weight);
    }

    /// Takes evidence against one.
    pub fn oppose(&mut self, weight: u64) {
        self.lead = self.lead.saturating_sub(weight);
    }

    /// How much more support it takes to change.
    pub fn shortfall(&self, hysteresis: Hysteresis) -> u64 {
        let needed = if self.opened.is_some() { hysteresis.to_clear } else { hysteresis.to_open };
        needed.saturating_sub(self.lead)
    }

    /// Changes if the evidence suffices, and returns how, with the key that it opened with.
    pub fn poll_transition(
        &mut self,
        key: Key,
        hysteresis: Hysteresis,
    ) -> Option<(Transition, Key)> {
        if self.shortfall(hysteresis) > 0 {
            return None;
        }
        self.lead = 0;
        Some(match self.opened.take() {
            Some(opened) => (Transition::Cleared, opened),
            None => (Transition::Opened, *self.opened.insert(key)),
        })
    }
}
