//! The stored form of a chain's state. Queues and payloads are never stored.

use fogline_core::snapshot::Restored;
use fogline_learn::stored::{List, Persistent, restore_each};
use serde::{Deserialize, Serialize};

use super::ChainEngine;
use crate::kinds::chain::items::{ItemHistory, StoredItemHistory};

#[derive(Serialize, Deserialize)]
pub struct StoredChain<'a> {
    histories: List<'a, StoredItemHistory<'a>>,
}

impl Persistent for ChainEngine {
    type Stored<'a> = StoredChain<'a>;

    fn to_stored(&self) -> StoredChain<'_> {
        StoredChain { histories: List::of(self.histories.iter().map(ItemHistory::to_stored)) }
    }

    fn restore(&mut self, stored: StoredChain<'_>) -> Restored {
        restore_each(&mut self.histories, stored.histories)?;
        self.histories.iter().try_for_each(|history| history.check(self.limits))
    }
}
