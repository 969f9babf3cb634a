//! The stored forms of marks, and of a teacher's period.

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_core::snapshot::{Restored, require};
use fogline_learn::stored::{Count, Persistent, Table};
use fogline_learn::stored_row;
use serde::{Deserialize, Serialize};

use super::runs::MarkRun;
use super::{Mark, MarkRuns, TeachingPeriod};

/// The class, whether it is assumed, and the three classes that the record may have trained with.
/// Names would take five times the room of the values, so a new field must go last.
#[derive(Serialize, Deserialize)]
pub struct StoredMark(Option<u8>, bool, Option<u8>, Option<u8>, Option<u8>);

impl From<Mark> for StoredMark {
    fn from(mark: Mark) -> Self {
        let number = |class: Option<Class>| class.map(|class| class.0);
        let [first, second, third] = mark.taught.map(number);
        Self(number(mark.class), mark.is_assumed, first, second, third)
    }
}

impl From<StoredMark> for Mark {
    fn from(StoredMark(class, is_assumed, first, second, third): StoredMark) -> Self {
        let taught = [first, second, third].map(|class| class.map(Class));
        Self { class: class.map(Class), is_assumed, taught }
    }
}

pub type StoredMarkRuns<'a> = Table<'a, StoredMarkRun>;

stored_row! {
    pub struct StoredMarkRun {
        start: u64,
        end: u64,
        mark: StoredMark,
    }
}

impl Persistent for MarkRuns {
    type Stored<'a> = StoredMarkRuns<'a>;

    fn to_stored(&self) -> StoredMarkRuns<'_> {
        Table::of(self.0.iter().map(|(start, run)| StoredMarkRun {
            start: start.0,
            end: run.end.0,
            mark: run.mark.into(),
        }))
    }

    fn restore(&mut self, stored: StoredMarkRuns<'_>) -> Restored {
        let run = |StoredMarkRun { start, end, mark }| {
            (Key(start), MarkRun { end: Key(end), mark: mark.into() })
        };
        self.0 = stored.into_iter().map(run).collect();
        require(self.is_sound())
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredTeachingPeriod {
    teacher: String,
    since_us: Count,
}

impl Persistent for TeachingPeriod {
    type Stored<'a> = StoredTeachingPeriod;

    fn to_stored(&self) -> StoredTeachingPeriod {
        StoredTeachingPeriod { teacher: self.teacher.clone(), since_us: Count(self.since_us) }
    }

    fn restore(&mut self, stored: StoredTeachingPeriod) -> Restored {
        *self = Self { teacher: stored.teacher, since_us: stored.since_us.0 };
        Ok(())
    }
}
