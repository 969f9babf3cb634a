//! Groups the rows of a fleet's recording, which has one for each room and time, into slots.

use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_core::{Key, Reading};

use super::TableRow;

/// A row may be this far behind those before it, as when summer time ends.
const DISORDER_US: u64 = 2 * 3_600 * SECOND_US;

/// Assigns each row a slot. Rooms share slots, but a room has at most one row in each.
#[derive(Default)]
pub(super) struct SlotAssigner {
    latest: Option<Key>,
    by_room: Vec<Option<Key>>,
}

impl SlotAssigner {
    /// `key_after` gives the row's slot, given the last slot that it may not take.
    pub fn assign(
        &mut self,
        room: usize,
        period_us: u64,
        key_after: impl Fn(Option<Key>) -> Key,
        is_dated: bool,
    ) -> Result<Key, &'static str> {
        self.by_room.resize(self.by_room.len().max(room + 1), None);
        let behind = self.latest.map_or(0, |latest| latest.0.saturating_sub(key_after(None).0));
        // Check only a room's first row. Later ones can lag because earlier rows took their slots.
        if is_dated && self.by_room[room].is_none() && behind > (DISORDER_US / period_us).max(2) {
            return Err(
                "begins long before the rows above it. Sort the recording by time, not by room",
            );
        }
        let closed = self.latest.map(|latest| Key(latest.0.saturating_sub(1)));
        let key = key_after(closed.max(self.by_room[room]));
        (self.latest, self.by_room[room]) = (Some(key), Some(key));
        Ok(key)
    }
}

/// A subject's row in a slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SubjectRow {
    pub row: u64,
    pub label: Option<Class>,
    /// Where records have ids.
    pub id: Option<u64>,
}

/// What all rooms read in one slot.
pub(crate) struct SlotRows {
    pub key: Key,
    pub readings: Vec<Reading>,
    /// By room.
    pub subject_rows: Vec<Option<SubjectRow>>,
    /// How many rows it is made of.
    pub rows: u64,
}

impl SlotRows {
    /// From a row that has every subject. `subject_rows` is reused, to avoid an allocation.
    pub fn of_wide(
        TableRow { key, readings, labels, item }: TableRow,
        row: u64,
        mut subject_rows: Vec<Option<SubjectRow>>,
    ) -> Self {
        let of_subject = |(subject, label)| {
            Some(SubjectRow { row, label, id: item.ids.get(subject).copied().flatten() })
        };
        subject_rows.clear();
        subject_rows.extend(labels.into_iter().enumerate().map(of_subject));
        Self { key, readings, subject_rows, rows: 1 }
    }
}

pub(crate) struct RowGrouper {
    rooms: usize,
    /// Where each room's columns go, one room after another. A sensor that rooms share has one place.
    places: Vec<usize>,
    open: Option<SlotRows>,
    rows: u64,
}

impl RowGrouper {
    pub fn new(rooms: usize, places: Vec<usize>) -> Self {
        Self { rooms, places, open: None, rows: 0 }
    }

    /// Takes a row, and returns the slot before if that is now complete.
    pub fn add(
        &mut self,
        TableRow { key, readings, labels, item, .. }: TableRow,
    ) -> Option<SlotRows> {
        let complete = self.open.take_if(|open| open.key != key);
        let open = self.open.get_or_insert_with(|| SlotRows {
            key,
            readings: vec![Reading::MISSING; self.places.len()],
            subject_rows: vec![None; self.rooms],
            rows: 0,
        });
        for (&place, reading) in self.places[item.source * readings.len()..].iter().zip(&readings) {
            if reading.get().is_some() {
                open.readings[place] = *reading;
            }
        }
        open.subject_rows[item.source] = Some(SubjectRow {
            row: self.rows,
            label: labels[0],
            id: item.ids.first().copied().flatten(),
        });
        (open.rows, self.rows) = (open.rows + 1, self.rows + 1);
        complete
    }

    pub fn finish(&mut self) -> Option<SlotRows> {
        self.open.take()
    }
}
