//! The stored form of a fleet.

use fogline_core::snapshot::{Restored, require};
use fogline_learn::stored::{List, Persistent, restore_each};
use serde::{Deserialize, Serialize};

use super::Fleet;
use crate::kinds::fusion::models::StoredModel;
use crate::kinds::fusion::room::Room;

#[derive(Serialize, Deserialize)]
pub struct StoredFleet<'a, R> {
    rooms: List<'a, R>,
    models: List<'a, StoredModel<'a>>,
    /// A recovered fleet must visit its rooms exactly as the live one did.
    timers_us: Vec<Option<u64>>,
}

impl<R: Room> Persistent for Fleet<R> {
    type Stored<'a> = StoredFleet<'a, R::Stored<'a>>;

    fn to_stored(&self) -> Self::Stored<'_> {
        StoredFleet {
            rooms: List::of(self.rooms.iter().map(R::to_stored)),
            models: self.models.to_stored(),
            timers_us: self.timers.times_us.to_vec(),
        }
    }

    fn restore(&mut self, stored: Self::Stored<'_>) -> Restored {
        require(stored.timers_us.len() == self.rooms.len())?;
        (0..).zip(stored.timers_us).for_each(|(room, at_us)| self.timers.set(room, at_us));
        restore_each(&mut self.rooms, stored.rooms)?;
        self.models.restore(stored.models)
    }
}
