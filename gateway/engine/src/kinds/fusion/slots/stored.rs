//! The stored form of a room whose records are slots.

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_core::snapshot::{Restored, require};
use fogline_learn::stored::{Count, List, Packed, Persistent, Table, overwrite, restore_each};
use fogline_learn::stored_row;
use serde::{Deserialize, Serialize};

use super::SlotRoom;
use super::packed::{Packable, PackedMap, Page};
use crate::kinds::fusion::methods::Learner;
use crate::labels::StoredMarkRuns;
use crate::scores::StoredBaselines;

#[derive(Serialize, Deserialize)]
pub struct StoredSlotRoom<'a, L> {
    learner: L,
    started: bool,
    next_key: Option<u64>,
    inbox: StoredInbox<'a>,
    history: StoredRecordWindow<'a>,
    waiting_labels: StoredMarkRuns<'a>,
    spools_due: Option<u64>,
    has_backfill: bool,
    unsent_labels: Table<'a, StoredUnsentLabel>,
    labels_learned: Count,
    labels_by_class: Vec<Count>,
    baselines: StoredBaselines,
}

#[derive(Serialize, Deserialize)]
struct StoredInbox<'a> {
    timelines: List<'a, StoredPages<'a>>,
    future: List<'a, StoredPages<'a>>,
}

#[derive(Serialize, Deserialize)]
struct StoredRecordWindow<'a> {
    records: StoredPages<'a>,
    future: StoredPages<'a>,
    expired_through: Option<u64>,
}

stored_row! {
    struct StoredUnsentLabel {
        key: u64,
        class: u8,
    }
}

impl<L: Learner> Persistent for SlotRoom<L> {
    type Stored<'a> = StoredSlotRoom<'a, L::Stored<'a>>;

    fn to_stored(&self) -> Self::Stored<'_> {
        let unsent_labels = (self.unsent_labels.iter())
            .map(|(key, class)| StoredUnsentLabel { key: key.0, class: class.0 });
        StoredSlotRoom {
            learner: self.learner.to_stored(),
            started: self.started,
            next_key: self.next_key.map(|key| key.0),
            inbox: StoredInbox {
                timelines: List::of(self.inbox.timelines.iter().map(PackedMap::to_stored)),
                future: List::of(self.inbox.future.iter().map(PackedMap::to_stored)),
            },
            history: StoredRecordWindow {
                records: self.history.records.to_stored(),
                future: self.history.future.to_stored(),
                expired_through: self.history.expired_through.map(|key| key.0),
            },
            waiting_labels: self.waiting_labels.to_stored(),
            spools_due: self.spools_due.map(|key| key.0),
            has_backfill: self.has_backfill,
            unsent_labels: Table::of(unsent_labels),
            labels_learned: Count(self.labels_learned),
            labels_by_class: self.labels_by_class.iter().copied().map(Count).collect(),
            baselines: self.baselines.to_stored(),
        }
    }

    fn restore(&mut self, stored: Self::Stored<'_>) -> Restored {
        self.learner.restore(stored.learner)?;
        self.started = stored.started;
        self.next_key = stored.next_key.map(Key);
        restore_each(&mut self.inbox.timelines, stored.inbox.timelines)?;
        restore_each(&mut self.inbox.future, stored.inbox.future)?;
        self.history.records.restore(stored.history.records)?;
        self.history.future.restore(stored.history.future)?;
        self.history.expired_through = stored.history.expired_through.map(Key);
        self.waiting_labels.restore(stored.waiting_labels)?;
        self.spools_due = stored.spools_due.map(Key);
        self.has_backfill = stored.has_backfill;
        self.unsent_labels =
            stored.unsent_labels.into_iter().map(|it| (Key(it.key), Class(it.class))).collect();
        self.labels_learned = stored.labels_learned.0;
        overwrite(&mut self.labels_by_class, stored.labels_by_class.iter().map(|count| count.0))?;
        self.baselines.restore(stored.baselines)?;
        require(self.is_sound())
    }
}

type StoredPages<'a> = Table<'a, StoredPage<'a>>;

stored_row! {
    pub struct StoredPage<'a> {
        first: u64,
        present: u64,
        bytes: Packed<'a, u8>,
    }
}

/// Pages are stored as they are, so that a week of records is quick to store.
impl<T: Packable> Persistent for PackedMap<T> {
    type Stored<'a> = StoredPages<'a>;

    fn to_stored(&self) -> StoredPages<'_> {
        Table::of(self.pages.iter().map(|page| StoredPage {
            first: page.first,
            present: page.present,
            bytes: Packed::of(&page.bytes),
        }))
    }

    fn restore(&mut self, stored: StoredPages<'_>) -> Restored {
        *self = Self::default();
        stored.into_iter().try_for_each(|StoredPage { first, present, bytes }| {
            self.append_page(Page { first, present, bytes: bytes.into_vec() })
        })
    }
}
