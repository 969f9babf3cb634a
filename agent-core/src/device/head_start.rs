//! What a task's sites have learned, for another device with the same duty to start from.
//!
//! It holds no records and no messages, so a host's fits a board.

use super::machine::Device;
use crate::kinds::{KindRole, Role, Sites};
use crate::site::KeyCorrection;
use crate::snapshot::{Format, RestoreError, Restored, Stored, require};
use crate::storage::Heap;
use crate::wire::{Channel, decode};

const HEAD_START: Format = Format { name: "head start", version: 1 };

impl<'a> Role<'a> {
    /// Changes with whatever the learned state depends on. A fusion site's window is not of that,
    /// and changes with the size of the deployment.
    pub fn terms(&self) -> (u64, KindRole<'a>) {
        let mut duty = self.duty;
        if let KindRole::Fusion(role) = &mut duty {
            role.label_window = 0;
        }
        (self.schedule.period_us, duty)
    }
}

#[doc(hidden)]
impl Device<Heap> {
    /// Writes a task's head start, like [`save`](Self::save). Its sites forget their recent records.
    pub fn give_head_start(&mut self, channel: Channel, buffer: &mut [u8]) -> Option<usize> {
        let held = self.tasks.iter_mut().find(|held| channel == held.id.into())?;
        let (role, sites) = held.task.role_and_sites();
        let role: Role<'_> = decode(role).ok().filter(|_| !matches!(sites, Sites::Chain))?;
        sites.correct(KeyCorrection::OBLIVION);
        sites.as_peers_mut().into_iter().for_each(|sites| sites.forget_incidents());
        Some(HEAD_START.seal(buffer, |out| {
            out.put(role.terms());
            sites.save(out);
        }))
    }

    /// Replaces what a task's sites have learned. After an error, they have learned nothing or are as before.
    pub fn take_head_start(&mut self, channel: Channel, head_start: &[u8]) -> Restored {
        let held = self.tasks.iter_mut().find(|held| channel == held.id.into());
        let (role, sites) = held.ok_or(RestoreError::Mismatch)?.task.role_and_sites();
        let role: Role<'_> = decode(role).map_err(|_| RestoreError::Mismatch)?;
        let mut is_touched = false;
        let taken = HEAD_START.open(head_start, |from| {
            require(from.get::<(u64, KindRole<'_>)>()? == role.terms())?;
            is_touched = true;
            sites.restore(from)
        });
        if taken.is_err() && is_touched {
            *sites = Sites::new(&mut self.storage, &role, self.capacity);
        }
        taken
    }
}
