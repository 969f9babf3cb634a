//! The names under which the history keeps what a fusion task's sites send. They are stored, so
//! they must never change.

use crc::{CRC_32_ISO_HDLC, Crc};

use super::{FusionMethod, FusionSettings, FusionSiteSettings};
use crate::history::SeriesName;

impl FusionSettings {
    /// For each of a model's ensembles, what it reads from each site.
    pub fn model_series(&self) -> Vec<Vec<SeriesName>> {
        let series = |features: &dyn Fn(&FusionSiteSettings) -> Vec<String>| {
            Vec::from_iter(self.sites.iter().map(|site| SeriesName {
                site: site.name.clone(),
                device: site.device.clone(),
                features: features(site),
            }))
        };
        let readings = series(&FusionSiteSettings::reading_names);
        match self.method.family() {
            FusionMethod::Codes => vec![readings],
            FusionMethod::Votes => vec![series(&|site| self.lag_names(site)), readings],
            _ => Vec::new(),
        }
    }

    /// A ballot means the same only from the same site, with the same features and classes.
    fn lag_names(&self, site: &FusionSiteSettings) -> Vec<String> {
        let meaning = format!("{}\0{}", self.classes_checksum(), site.reading_names().join("\0"));
        let checksum = Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(meaning.as_bytes());
        let name = |class| format!("lag {class} of {} {checksum:08x}", site.name);
        (0..self.classes.len()).map(name).collect()
    }
}
