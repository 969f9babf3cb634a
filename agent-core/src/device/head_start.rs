//! What a task's sites have learned, for another device with the same role to start from.
//!
//! It holds no records and no messages, so a host's fits a board.

use super::machine::Device;
use crate::kinds::{KindRole, Role, Sites};
use crate::site::KeyCorrection;
use crate::snapshot::{Format, RestoreError, Restored, Stored, require};
use crate::storage::Heap;
use crate::wire::{Channel, decode};

const HEAD_START: Format = Format { name: "head start", version: 1 };

#[doc(hidden)]
impl Device<Heap> {
    /// Writes a task's head start, like [`save`](Self::save). Its sites forget their recent records.
    pub fn give_head_start(&mut self, channel: Channel, buffer: &mut [u8]) -> Option<usize> {
        let hosted = self.tasks.iter_mut().find(|hosted| channel == hosted.id.into())?;
        let (role, sites) = hosted.task.role_and_sites();
        let (role, sites) = (decode::<Role<'_>>(role).ok()?, sites.get_mut()?);
        sites.correct_keys(KeyCorrection::DROP_ALL);
        sites.forget_alarms();
        Some(HEAD_START.seal(buffer, |out| {
            out.put(role.learning_settings());
            sites.save(out);
        }))
    }

    /// Replaces what a task's sites have learned. After an error, they have learned nothing or are as before.
    pub fn take_head_start(&mut self, channel: Channel, head_start: &[u8]) -> Restored {
        let hosted = self.tasks.iter_mut().find(|hosted| channel == hosted.id.into());
        let (role, sites) = hosted.ok_or(RestoreError::Mismatch)?.task.role_and_sites();
        let role: Role<'_> = decode(role).map_err(|_| RestoreError::Mismatch)?;
        let mut is_modified = false;
        let taken = HEAD_START.open(head_start, |from| {
            require(from.get::<(u64, KindRole<'_>)>()? == role.learning_settings())?;
            is_modified = true;
            sites.restore(from)
        });
        if taken.is_err() && is_modified {
            *sites = Sites::new(&mut self.storage, &role, self.capacity);
        }
        taken
    }
}
