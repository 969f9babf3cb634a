//! A device's snapshot: each task's id, role and state.

use super::machine::Device;
use crate::sensors::Sensors;
use crate::snapshot::{Format, RestoreError, Restored, Saver, Stored};
use crate::storage::Storage;

const SNAPSHOT: Format = Format { name: "device", version: 1 };

impl<S: Storage> Device<S> {
    /// Writes the device's roles, models and spools, and returns the snapshot's length.
    ///
    /// If that exceeds `buffer`, nothing useful was written: call again with enough.
    pub fn save(&self, buffer: &mut [u8]) -> usize {
        SNAPSHOT.seal(buffer, |out| self.save_tasks(out))
    }

    /// Writes the same snapshot piece by piece, for a driver that has no room for all of it.
    pub fn save_onto(&self, stream: &mut dyn FnMut(&[u8])) {
        SNAPSHOT.seal_onto(stream, |out| self.save_tasks(out));
    }

    fn save_tasks(&self, out: &mut Saver<'_>) {
        let persistent = || self.tasks.iter().filter(|hosted| hosted.task.is_persistent());
        out.put(persistent().count());
        for hosted in persistent() {
            out.put(hosted.id);
            out.put_bytes(hosted.task.encoded_role());
            hosted.task.save(out);
        }
    }

    /// Gives a new device the state of a snapshot.
    pub fn restore(
        mut self,
        snapshot: &[u8],
        sensors: &mut impl Sensors,
    ) -> Result<Self, RestoreError> {
        self.restore_in_place(snapshot, sensors).map(|()| self)
    }

    /// The same without a copy on a board's small stack. After an error, the device must be dropped.
    #[doc(hidden)]
    #[inline(never)]
    pub fn restore_in_place(&mut self, snapshot: &[u8], sensors: &mut impl Sensors) -> Restored {
        SNAPSHOT.open(snapshot, |from| {
            (0..from.count()?).try_for_each(|_| {
                let (id, role) = (from.get()?, from.get_bytes()?);
                let (hosted, _) =
                    self.adopt(id, role, sensors).map_err(|_| RestoreError::Mismatch)?;
                hosted.task.restore(from)
            })
        })
    }
}
