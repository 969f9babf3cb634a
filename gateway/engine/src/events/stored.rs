//! The stored form of a task's open alarms.

use fogline_core::Key;
use fogline_core::snapshot::Restored;
use fogline_learn::stored::{Persistent, Table};
use fogline_learn::stored_row;

use super::alarms::{Alarms, ClassAlarm};

pub type StoredAlarms<'a> = Table<'a, StoredAlarm>;

stored_row! {
    pub struct StoredAlarm {
        subject: String,
        class: String,
        opened: u64,
    }
}

impl Persistent for Alarms {
    type Stored<'a> = StoredAlarms<'a>;

    fn to_stored(&self) -> StoredAlarms<'_> {
        Table::of(self.open.iter().map(|(subject, alarm)| StoredAlarm {
            subject: subject.clone(),
            class: alarm.class.clone(),
            opened: alarm.opened().0,
        }))
    }

    fn restore(&mut self, stored: StoredAlarms<'_>) -> Restored {
        let alarm =
            |it: StoredAlarm| (it.subject, ClassAlarm::new(&it.class, Some(Key(it.opened))));
        self.open = stored.into_iter().map(alarm).collect();
        Ok(())
    }
}
