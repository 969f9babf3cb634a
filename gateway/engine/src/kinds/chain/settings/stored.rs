//! These settings, as a snapshot has them.

use fogline_core::snapshot::{Loader, Restored, Saver, Stored, require};

use super::ChainSettings;

impl Stored for ChainSettings {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(self);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        *self = from.get()?;
        require(self.is_sound())
    }
}
