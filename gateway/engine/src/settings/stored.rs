//! These settings, as a snapshot has them.

use fogline_core::snapshot::{Loader, Restored, Saver, Stored, require};
use fogline_core::stored;
use fogline_core::wire::to_vec;

use super::classes::Classes;
use super::feature::FeatureSettings;
use super::site_model::SiteModel;

stored!(Classes { 0 } if is_sound);

impl Stored for FeatureSettings {
    fn save(&self, out: &mut Saver<'_>) {
        self.sensor.save(out);
        out.put(self.window);
        self.manner.save(out);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        *self = Self { sensor: from.fresh()?, window: from.get()?, manner: from.fresh()? };
        Ok(())
    }
}

impl Stored for SiteModel {
    fn save(&self, out: &mut Saver<'_>) {
        out.put(&self.model);
        self.scores.save(out);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        (self.model, self.scores) = (from.get()?, from.get::<u8>()?.into());
        self.encoded = to_vec(&self.model);
        require(self.model.is_sound() && self.scores > 0)
    }
}
