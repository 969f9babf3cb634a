//! What decides for one room. A plain task's one room has no name.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::Key;
use fogline_learn::LabelledSample;
use fogline_learn::stored::Persistent;

use super::carryover::{NamedState, Redefinition};
use super::settings::{FusionSettings, fill};
use crate::clock::Now;
use crate::devices::Rejection;
use crate::labels::{Claim, Outcomes};
use crate::task::{Context, PastDecision, PastDecisions, SiteVote};

pub(super) trait Room: RoomEngine + InspectRoom + Persistent + Send {
    /// Exchanges what has been learned. Records and labels stay where they are.
    fn swap_model(&mut self, other: &mut Self);

    fn named_state(&self) -> NamedState;

    /// Takes what applies, and returns what did not.
    fn inherit(&mut self, change: &Redefinition<'_>, state: NamedState) -> Vec<String>;
}

/// Where a site is: its device's number in the task, and its own on that device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SiteAddress {
    pub member: usize,
    pub seat: u8,
}

/// Who a room is, and where its sites are.
#[derive(Clone, Debug)]
pub struct RoomLayout {
    /// Among the fleet's rooms.
    pub place: usize,
    /// By site.
    pub addresses: Vec<SiteAddress>,
    site_names: Vec<String>,
    site_at: BTreeMap<SiteAddress, usize>,
}

impl RoomLayout {
    fn new(settings: &FusionSettings, room: Option<&String>, addresses: &[SiteAddress]) -> Self {
        let name = |name: &String| room.map_or_else(|| name.clone(), |room| fill(name, room));
        Self {
            place: room.and_then(|room| settings.rooms().binary_search(room).ok()).unwrap_or(0),
            addresses: addresses.to_vec(),
            site_names: settings.sites.iter().map(|site| name(&site.name)).collect(),
            site_at: addresses.iter().copied().zip(0..).collect(),
        }
    }

    /// Of a room that only holds a model, and gets no messages.
    pub fn vacant(settings: &FusionSettings) -> Self {
        Self::new(settings, None, &vec![SiteAddress::default(); settings.sites.len()])
    }

    pub fn site_at(&self, member: usize, seat: u8) -> Option<usize> {
        self.site_at.get(&SiteAddress { member, seat }).copied()
    }

    pub fn sites_on(&self, member: usize) -> impl Iterator<Item = usize> {
        let addresses = SiteAddress { member, seat: 0 }..=SiteAddress { member, seat: u8::MAX };
        self.site_at.range(addresses).map(|(_, site)| *site)
    }

    /// Each member that has some of the sites, in rising order.
    pub fn members(&self) -> Vec<usize> {
        let mut members: Vec<_> = self.site_at.keys().map(|seat| seat.member).collect();
        members.dedup();
        members
    }

    pub fn names_of(&self, sites: &[usize]) -> Vec<String> {
        sites.iter().map(|&site| self.site_names[site].clone()).collect()
    }
}

impl FusionSettings {
    /// One for each room.
    pub fn layouts(&self) -> Vec<RoomLayout> {
        let all = self.unrolled();
        let mut addresses = vec![SiteAddress::default(); all.sites.len()];
        for (member, sites) in all.sites_by_device().values().enumerate() {
            for (&site, seat) in sites.iter().zip(0..=u8::MAX) {
                addresses[site] = SiteAddress { member, seat };
            }
        }
        let layout = |(room, addresses)| RoomLayout::new(self, self.rooms().get(room), addresses);
        addresses.chunks(self.sites.len()).enumerate().map(layout).collect()
    }
}

/// [`Inspect`] for one room, whose model may be another's.
pub(super) trait InspectRoom {
    fn past(&self, during_us: Range<u64>) -> PastDecisions<'_>;

    fn site_votes(&self, key: Key, shared: &Self) -> Option<(PastDecision, Vec<SiteVote>)>;

    fn examples(&self) -> LabelledSample;
}

/// [`TaskEngine`] for one room.
pub trait RoomEngine {
    fn handle_restart(&mut self);
    fn handle_joined(&mut self, member: usize, context: &mut Context<'_>);
    fn handle_message(
        &mut self,
        member: usize,
        key: Key,
        message: &[u8],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection>;
    fn handle_label(
        &mut self,
        keys: Range<Key>,
        claim: Claim,
        context: &mut Context<'_>,
    ) -> Outcomes;
    fn handle_clock_jump(&mut self, before_us: u64, context: &mut Context<'_>);
    fn advance(&mut self, context: &mut Context<'_>);
    fn poll_timeout(&self, now: Now) -> Option<u64>;
    fn labels_learned(&self) -> u64;
}
