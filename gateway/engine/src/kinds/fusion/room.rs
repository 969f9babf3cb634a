//! What decides for one room. A task that is no fleet is a single room without a name.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::Key;
use fogline_learn::LabelledSample;

use super::carryover::{NamedState, Redefinition};
use super::methods::Learner;
use super::settings::{FusionSettings, fill};
use super::slots::SlotRoom;
use crate::task::{Decider, PastDecision, PastDecisions, SiteVote, TaskEngine, TroubleSiteInfo};

pub(super) trait Room: TaskEngine + InspectRoom + 'static {
    /// Exchanges what has been learned. Records and labels stay where they are.
    fn swap_model(&mut self, other: &mut Self);

    fn bequeath(&self) -> NamedState;

    /// Takes what applies, and returns what did not.
    fn inherit(&mut self, succession: &Redefinition<'_>, legacy: NamedState) -> Vec<String>;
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
    room: Option<String>,
    /// Among the fleet's rooms.
    pub place: usize,
    /// By site.
    pub seats: Vec<SiteAddress>,
    site_names: Vec<String>,
    site_at: BTreeMap<SiteAddress, usize>,
}

impl RoomLayout {
    fn new(settings: &FusionSettings, room: Option<&String>, seats: &[SiteAddress]) -> Self {
        let name = |name: &String| room.map_or_else(|| name.clone(), |room| fill(name, room));
        Self {
            room: room.cloned(),
            place: room.and_then(|room| settings.rooms().binary_search(room).ok()).unwrap_or(0),
            seats: seats.to_vec(),
            site_names: settings.sites.iter().map(|site| name(&site.name)).collect(),
            site_at: seats.iter().copied().zip(0..).collect(),
        }
    }

    /// Of a room that only holds a model, and is never told anything.
    pub fn vacant(settings: &FusionSettings) -> Self {
        Self::new(settings, None, &vec![SiteAddress::default(); settings.sites.len()])
    }

    pub fn site_at(&self, member: usize, seat: u8) -> Option<usize> {
        self.site_at.get(&SiteAddress { member, seat }).copied()
    }

    pub fn sites_on(&self, member: usize) -> impl Iterator<Item = usize> {
        let seats = SiteAddress { member, seat: 0 }..=SiteAddress { member, seat: u8::MAX };
        self.site_at.range(seats).map(|(_, site)| *site)
    }

    /// Each member that has some of the sites, in rising order.
    pub fn members(&self) -> Vec<usize> {
        let mut members: Vec<_> = self.site_at.keys().map(|seat| seat.member).collect();
        members.dedup();
        members
    }

    /// What its decisions have in `by`.
    pub fn decider(&self) -> Option<Decider> {
        self.room.clone().map(Decider::named)
    }

    pub fn names_of(&self, sites: &[usize]) -> Vec<String> {
        sites.iter().map(|&site| self.site_names[site].clone()).collect()
    }
}

impl FusionSettings {
    /// One for each room.
    pub fn seatings(&self) -> Vec<RoomLayout> {
        let all = self.unrolled();
        let mut seats = vec![SiteAddress::default(); all.sites.len()];
        for (member, sites) in all.sites_by_device().values().enumerate() {
            for (&site, seat) in sites.iter().zip(0..=u8::MAX) {
                seats[site] = SiteAddress { member, seat };
            }
        }
        let seating = |(room, seats)| RoomLayout::new(self, self.rooms().get(room), seats);
        seats.chunks(self.sites.len()).enumerate().map(seating).collect()
    }
}

/// [`Inspect`] for one room, whose model may be another's.
pub(super) trait InspectRoom {
    fn past(&self, during_us: Range<u64>) -> PastDecisions<'_>;

    fn voices(&self, key: Key, keeper: &Self) -> Option<(PastDecision, Vec<SiteVote>)>;

    fn lessons(&self) -> LabelledSample;

    fn graph(&self) -> Vec<TroubleSiteInfo> {
        Vec::new()
    }
}

impl<L: Learner> InspectRoom for SlotRoom<L> {
    fn past(&self, during_us: Range<u64>) -> PastDecisions<'_> {
        let key = |unix_us: u64| {
            Key(unix_us.div_ceil(self.schedule.period_us).saturating_sub(self.horizon_slots))
        };
        let records = self.history.newest_first(key(during_us.start)..key(during_us.end));
        Box::new(records.filter_map(|(key, kept)| {
            Some(PastDecision::new(key, self.about_us(key), kept.said?, kept.mark))
        }))
    }

    fn voices(&self, key: Key, keeper: &Self) -> Option<(PastDecision, Vec<SiteVote>)> {
        let kept = self.history.get(key)?;
        let past = PastDecision::new(key, self.about_us(key), kept.said?, kept.mark);
        let sites = 0..self.seating.seats.len();
        // A report that came after the decision is not behind it.
        let heard = |site| self.inbox.heard(site, key, true).filter(|_| kept.was_present(site));
        let mut voices =
            keeper.learner.voices(&kept.memo, &Vec::from_iter(sites.clone().map(heard)));
        sites.zip(&mut voices).for_each(|(site, voice)| voice.is_missing = !kept.was_present(site));
        Some((past, voices))
    }

    fn lessons(&self) -> LabelledSample {
        let records = self.history.newest_first(Key(0)..Key(u64::MAX));
        self.learner.sample(records.filter_map(|(_, kept)| Some((kept.memo, kept.mark.class()?))))
    }

    fn graph(&self) -> Vec<TroubleSiteInfo> {
        self.learner.trouble_sites()
    }
}
