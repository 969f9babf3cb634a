//! A site's view of the record at hand, and its only way to the gateway.

use crate::delivery::{Delivery, Link};
use crate::storage::Storage;
use crate::time::{Instant, Key};
use crate::wire::{Ledger, Message};

pub(crate) struct Slot<'a, S: Storage> {
    pub key: Key,
    now: Instant,
    link: &'a mut Link<S>,
    ledger: &'a mut Ledger,
    spoke: bool,
}

impl<'a, S: Storage> Slot<'a, S> {
    pub(super) fn new(
        now: Instant,
        key: Key,
        link: &'a mut Link<S>,
        ledger: &'a mut Ledger,
    ) -> Self {
        Self { key, now, link, ledger, spoke: false }
    }

    /// Sends a message about this record.
    pub fn send(&mut self, delivery: Delivery, message: &impl Message) {
        self.spoke = true;
        self.link.send(self.now, delivery, self.key, message);
    }

    /// Runs one site on its reading, and books that as held back unless the site sends something.
    pub fn produce(&mut self, site: impl FnOnce(&mut Self)) {
        self.spoke = false;
        site(self);
        self.ledger.produced = self.ledger.produced.wrapping_add(1);
        self.ledger.held_back = self.ledger.held_back.wrapping_add(u32::from(!self.spoke));
    }

    pub fn count_expired_label(&mut self) {
        self.ledger.expired_labels = self.ledger.expired_labels.wrapping_add(1);
    }
}
