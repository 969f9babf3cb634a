//! One event when an incident opens, and one when it clears.

use crate::alarm::Transition;
use crate::time::Key;

/// What one slot says of the incident. Between bad and good lies the hysteresis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signs {
    pub is_bad: bool,
    pub is_good: bool,
}

/// Changes state once the slots for a change outnumber those against it by `to_open` or `to_clear`.
pub(super) struct Incident {
    to_open: u32,
    to_clear: u32,
    lead: u32,
    opened: Option<Key>,
}

crate::stored!(Incident { lead, opened });

impl Incident {
    pub fn new(to_open: u32, to_clear: u32) -> Self {
        Self { to_open, to_clear, lead: 0, opened: None }
    }

    /// The slot in which the open one began.
    pub fn opened(&self) -> Option<Key> {
        self.opened
    }

    pub fn is_open(&self) -> bool {
        self.opened.is_some()
    }

    #[cfg(feature = "heap")]
    pub fn forget(&mut self) {
        (self.lead, self.opened) = (0, None);
    }

    /// An incident that is open must still be cleared, under its own name.
    pub fn inherit(&mut self, old: &Self) {
        self.opened = old.opened;
    }

    pub fn update(&mut self, key: Key, signs: Signs) -> Option<(Transition, Key)> {
        let (wants_change, needed) = if self.is_open() {
            (signs.is_good, self.to_clear)
        } else {
            (signs.is_bad, self.to_open)
        };
        self.lead =
            if wants_change { self.lead.saturating_add(1) } else { self.lead.saturating_sub(1) };
        if self.lead < needed.max(1) {
            return None;
        }
        self.lead = 0;
        Some(match self.opened.take() {
            Some(opened) => (Transition::Cleared, opened),
            None => (Transition::Opened, *self.opened.insert(key)),
        })
    }
}
