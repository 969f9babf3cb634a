//! Decides from the ids of one feature's messages whether they come from one device.
//!
//! Devices that take turns make an id recur. A counter's values do not, nor does the id that a
//! sensor had before its battery was changed.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use fogline_core::Instant;
use fogline_core::time::SECOND_US;

use super::{Id, IdKind, is_next_count, is_uuid};
use crate::inputs::message::Datum;

const MAX_FIELDS: usize = 16;
/// Of each field. The one that was heard longest ago is forgotten.
const MAX_VALUES: usize = 128;
/// After this many new values in a row, a field that may be a counter is taken for one.
const COUNTER_AFTER: u32 = 3;
/// The same for any other field. Also the steps after which a counter may wrap or restart unnoticed.
const SURELY_COUNTER_AFTER: u32 = 32;
/// Radio sensors send each reading several times within this.
const BURST_US: u64 = 2 * SECOND_US;

/// Why a value must not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mixing {
    /// It is from another device than the values so far, which may or may not have replaced theirs.
    OtherDevice,
    /// Devices take turns.
    Shared,
}

#[derive(Default)]
pub(crate) struct MixingDetector {
    fields: BTreeMap<String, IdHistory>,
    last: Option<(Instant, Datum)>,
}

/// The values that one field has had.
struct IdHistory {
    latest: String,
    /// Each value's hash, and whether it has come more than once. The latest is last.
    heard: Vec<(u64, bool)>,
    /// The value whose readings are used.
    accepted: u64,
    /// Whether the latest value has come in more than one message in a row.
    is_steady: bool,
    new_in_a_row: u32,
    steps_in_a_row: u32,
    is_shared: bool,
}

impl MixingDetector {
    /// Takes a value with its ids, each with whether a feature reads it. Returns why the value must
    /// not be used, and the id that shows it.
    pub fn observe<'a>(
        &mut self,
        now: Instant,
        datum: &Datum,
        ids: impl Iterator<Item = (&'a Id, bool)>,
    ) -> Option<(Mixing, &'a Id)> {
        let last = self.last.replace((now, datum.clone()));
        let is_repeat = last.is_some_and(|(at, it)| now.since(at) < BURST_US && it == *datum);
        let check = |(id, is_read): (&'a Id, bool)| {
            if let Some(history) = self.fields.get_mut(&id.name) {
                return Some((history.observe(id, is_read, is_repeat)?, id));
            }
            if self.fields.len() < MAX_FIELDS {
                self.fields.insert(id.name.clone(), IdHistory::new(&id.value));
            }
            None
        };
        ids.filter_map(check).max_by_key(|(mixing, _)| *mixing)
    }

    /// Drops what is known of a field that has turned out to be no id.
    pub fn forget(&mut self, id: &Id) {
        self.fields.remove(&id.name);
    }

    pub fn is_shared(&self) -> bool {
        self.fields.values().any(|history| history.is_shared)
    }

    /// Whether this field seems to number the messages, so that no `where` should have it.
    pub fn is_counter(&self, id: &Id) -> bool {
        self.fields.get(&id.name).is_some_and(|history| {
            id.kind == IdKind::MaybeCounter && history.new_in_a_row >= COUNTER_AFTER
        })
    }
}

impl IdHistory {
    fn new(value: &str) -> Self {
        Self {
            latest: value.to_owned(),
            heard: vec![(hash(value), false)],
            accepted: hash(value),
            is_steady: false,
            new_in_a_row: 0,
            steps_in_a_row: 0,
            is_shared: false,
        }
    }

    fn observe(&mut self, id: &Id, is_read: bool, is_repeat: bool) -> Option<Mixing> {
        let value = hash(&id.value);
        if id.value != self.latest {
            match self.heard.iter().position(|(other, _)| *other == value) {
                Some(place) => self.handle_return(place),
                None => self.handle_new(id, is_read),
            }
            (self.latest, self.is_steady) = (id.value.clone(), false);
        } else if !is_repeat {
            (self.accepted, self.is_steady) = (value, true);
            self.heard.pop();
            self.heard.push((value, true));
        }
        match self.is_shared {
            true => Some(Mixing::Shared),
            false => (self.accepted != value).then_some(Mixing::OtherDevice),
        }
    }

    /// One stray message between two of a device's does not count, since radio noise forges ids.
    fn handle_return(&mut self, place: usize) {
        let (value, _) = self.heard.remove(place);
        self.is_shared |= self.heard[place..].iter().any(|(_, has_recurred)| *has_recurred);
        self.heard.push((value, true));
        (self.new_in_a_row, self.steps_in_a_row) = (0, 0);
    }

    fn handle_new(&mut self, id: &Id, is_read: bool) {
        let may_count = id.kind == IdKind::MaybeCounter;
        let is_step = may_count && !self.is_steady && is_next_count(&self.latest, &id.value);
        self.new_in_a_row = if self.is_steady { 0 } else { self.new_in_a_row.saturating_add(1) };
        self.steps_in_a_row = if is_step { self.steps_in_a_row.saturating_add(1) } else { 0 };
        let is_counter =
            self.new_in_a_row >= if may_count { COUNTER_AFTER } else { SURELY_COUNTER_AFTER };
        // What recurred was a counter that had restarted.
        if is_counter && self.is_shared || self.steps_in_a_row >= SURELY_COUNTER_AFTER {
            self.heard.clear();
            self.is_shared = false;
        }
        let is_one_off = may_count && !self.is_steady && is_uuid(&id.value);
        if is_counter || is_step || is_one_off || is_read {
            self.accepted = hash(&id.value);
        }
        if self.heard.len() == MAX_VALUES {
            self.heard.remove(0);
        }
        self.heard.push((hash(&id.value), false));
    }
}

fn hash(value: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
