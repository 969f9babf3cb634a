//! The walk over all the features of a role.

use super::{fusion, peers};
use crate::window::Feature;
use crate::wire::List;

/// Every site's features, one site after another, and then the sensors of any ids.
///
/// It is written out, since a chain of adapters would take kilobytes of a board's flash.
#[derive(Clone, Default)]
pub(super) struct Features<'a> {
    fusion_sites: List<'a, fusion::FusionSiteRole<'a>>,
    peers_sites: List<'a, peers::PeersSiteRole<'a>>,
    ids: List<'a, &'a str>,
    /// What is left of the present site's.
    of_site: List<'a, Feature<'a>>,
    condition: Option<&'a str>,
}

impl<'a> Features<'a> {
    pub fn of_fusion(role: &fusion::FusionRole<'a>) -> Self {
        Self { fusion_sites: role.sites, ids: role.ids.unwrap_or_default(), ..Self::default() }
    }

    pub fn of_peers(role: &peers::PeersRole<'a>) -> Self {
        Self { peers_sites: role.sites, ..Self::default() }
    }
}

impl<'a> Iterator for Features<'a> {
    type Item = Feature<'a>;

    fn next(&mut self) -> Option<Feature<'a>> {
        while self.of_site.is_empty() {
            if let Some(sensor) = self.condition.take() {
                return Some(Feature::Sensor(sensor));
            } else if let Some(site) = self.fusion_sites.pop_first() {
                self.of_site = site.features;
            } else if let Some(site) = self.peers_sites.pop_first() {
                (self.of_site, self.condition) = (site.features, site.condition());
            } else {
                return self.ids.pop_first().map(Feature::Sensor);
            }
        }
        self.of_site.pop_first()
    }
}
