//! The stored form of a fleet.

use fogline_core::snapshot::{Restored, require};
use fogline_learn::stored::{Count, List, Persistent, restore_each};
use serde::{Deserialize, Serialize};

use super::Fleet;
use crate::kinds::fusion::room::Room;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredFleet<'a, R> {
    Plain(R),
    Fleet {
        rooms: List<'a, R>,
        shared: R,
        earlier_labels: Count,
        /// A recovered fleet must visit its rooms exactly as the live one did.
        timers_us: Vec<Option<u64>>,
    },
}

impl<R: Room> Persistent for Fleet<R> {
    type Stored<'a> = StoredFleet<'a, R::Stored<'a>>;

    fn to_stored(&self) -> Self::Stored<'_> {
        if self.is_plain {
            return StoredFleet::Plain(self.rooms[0].to_stored());
        }
        StoredFleet::Fleet {
            rooms: List::of(self.rooms.iter().map(R::to_stored)),
            shared: self.shared.to_stored(),
            earlier_labels: Count(self.earlier_labels),
            timers_us: self.timers.times_us.to_vec(),
        }
    }

    fn restore(&mut self, stored: Self::Stored<'_>) -> Restored {
        match stored {
            StoredFleet::Plain(room) if self.is_plain => self.rooms[0].restore(room),
            StoredFleet::Fleet { rooms, shared, earlier_labels, timers_us } if !self.is_plain => {
                require(timers_us.len() == self.rooms.len())?;
                (0..).zip(timers_us).for_each(|(room, at_us)| self.timers.set(room, at_us));
                self.earlier_labels = earlier_labels.0;
                restore_each(&mut self.rooms, rooms)?;
                self.shared.restore(shared)
            }
            _ => require(false),
        }
    }
}
