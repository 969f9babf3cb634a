//! The leaves of the last few records.
//!
//! A record is often learned just after it was judged, and sites that are silent repeat it. Neither
//! needs another walk.

use fogline_core::Reading;

use super::GROVES;
use super::forest::Leaves;
use super::rolling_forest::RollingForest;
use super::tree::Probe;

/// One that is judged, one that is learned, and one that is only wondered about.
const TRAILS: usize = 3;

#[derive(Default)]
struct CachedLeaves {
    probe: Probe,
    leaves: [Leaves; GROVES],
    is_known: [bool; GROVES],
    last_use: u64,
}

#[derive(Default)]
pub(super) struct LeafCache {
    trails: [CachedLeaves; TRAILS],
    probe: Probe,
    uses: u64,
}

impl LeafCache {
    /// A record's leaves in each grove.
    pub fn follow(
        &mut self,
        record: &[Reading],
        groves: &[RollingForest; GROVES],
        classes: usize,
    ) -> &[Leaves; GROVES] {
        self.probe.set(record);
        let same = self.trails.iter().position(|trail| trail.probe == self.probe);
        let stalest = || (0..TRAILS).min_by_key(|&place| self.trails[place].last_use);
        let trail = &mut self.trails[same.or_else(stalest).unwrap_or(0)];
        if same.is_none() {
            std::mem::swap(&mut trail.probe, &mut self.probe);
            trail.is_known = [false; GROVES];
        }
        for (place, grove) in groves.iter().enumerate() {
            if !std::mem::replace(&mut trail.is_known[place], true) {
                grove.forest.walk(&trail.probe, classes, &mut trail.leaves[place]);
            }
        }
        self.uses += 1;
        trail.last_use = self.uses;
        &trail.leaves
    }

    /// A grove's trees have changed.
    pub fn forget(&mut self, grove: usize) {
        self.trails.iter_mut().for_each(|trail| trail.is_known[grove] = false);
    }
}
