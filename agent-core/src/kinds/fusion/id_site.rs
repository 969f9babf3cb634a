//! A site of a task whose records are named by an id. It reports once for each id that it sees.

use bytemuck::{Pod, Zeroable};

use super::message::Up;
use crate::delivery::Delivery;
use crate::learn::Reading;
use crate::site::Slot;
use crate::snapshot::{Loader, Restored, Saver, Stored};
use crate::storage::Storage;
use crate::wire::Floats;

const NO_ID: u64 = 0;
const UNREPORTED: u64 = 1;
const REPORTED: u64 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct IdSite {
    id: u64,
    state: u64,
}

impl IdSite {
    /// What an id and a longer tag add to a message of readings.
    pub const ID_BYTES: usize = 10;

    /// Takes the id that shows in this slot. One that comes back after a break is new again.
    pub fn handle_id(&mut self, id: Option<u64>) {
        match id {
            None => *self = Self::zeroed(),
            Some(id) if self.state == NO_ID || self.id != id => {
                *self = Self { id, state: UNREPORTED }
            }
            Some(_) => {}
        }
    }

    /// A scanner is often ahead of the instruments, so the report waits for a reading.
    pub fn sense<S: Storage>(&mut self, seat: u8, readings: &[Reading], slot: &mut Slot<'_, S>) {
        if self.state == UNREPORTED && readings.iter().any(|reading| reading.get().is_some()) {
            self.state = REPORTED;
            let readings = Floats::of_readings(readings);
            slot.send(Delivery::Reliable, &Up::Sighting { seat, id: self.id, readings });
        }
    }
}

/// The reported id is stored, so that it is not reported again after a restart.
impl Stored for IdSite {
    fn save(&self, out: &mut Saver<'_>) {
        out.put((self.state == REPORTED).then_some(self.id));
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        let reported: Option<u64> = from.get()?;
        *self = reported.map_or(Self::zeroed(), |id| Self { id, state: REPORTED });
        Ok(())
    }
}
