//! What the gateway hears of sites that decide without it, for whoever looks: their votes on the
//! way to their neighbours, their decisions, and their weights when it asks. None of it is stored.

mod changes;
mod scoring;
mod weights;

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_core::Key;
use fogline_core::kinds::peers::PeerMessage;
use fogline_core::learn::{Class, Vote};
use fogline_core::time::Schedule;
use fogline_core::wire::decode;

use self::changes::Changes;
pub(crate) use self::scoring::LiveDetection;
use self::weights::WeightRequest;
pub use self::weights::Weights;
use super::neighbourhood::Neighbourhoods;
use super::roles::site_id;
use super::settings::PeersSettings;
use crate::labels::{Mark, MarkRuns};
use crate::scores::Prediction;
use crate::task::{Inspect, MapCell, MapPlace, PastDecision, SiteVote, TaskPlan};

/// With more sites, neighbours share a row of the map.
const MOST_ROWS: usize = 100;
/// The sites share this many changes of their votes, and as many of their decisions.
const CHANGES: usize = 32_768;
const CHANGES_A_SITE: (usize, usize) = (32, 2_048);
/// A vote of the default method grows by this for each doubling of the evidence.
const GRADE: f32 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq)]
struct HeardDecision {
    said: Prediction,
    in_incident: bool,
}

impl HeardDecision {
    fn is_alarm(self) -> bool {
        self.said.class() == Some(Class(1))
    }
}

#[derive(Default)]
struct SiteTrack {
    member: usize,
    seat: u8,
    row: usize,
    /// The sites whose votes it weighs.
    peers: Vec<u16>,
    votes: Changes<Option<i8>>,
    verdicts: Changes<Option<HeardDecision>>,
    /// What repeating the last label would have said, and how far the labels reach.
    last_labels: Changes<Option<Class>>,
    labelled_to: Key,
    inquiry: WeightRequest,
}

pub struct PeersView {
    schedule: Schedule,
    label_window: u64,
    detect_within_slots: u64,
    grade: f32,
    most_changes: usize,
    /// By site.
    tracks: Vec<SiteTrack>,
    site_with_id: BTreeMap<u32, usize>,
    /// By member: its sites, and how many devices are sent its votes.
    members: Vec<Vec<usize>>,
    listeners: Vec<u64>,
    places: Vec<MapPlace>,
}

impl PeersView {
    pub fn new(settings: &PeersSettings, plan: &TaskPlan) -> Self {
        let (sites, neighbourhoods) = (&settings.sites, Neighbourhoods::new(settings));
        let peers_of = |site| neighbourhoods.peers(site).iter().map(|(it, _)| *it as u16).collect();
        let mut tracks: Vec<_> = (0..sites.len())
            .map(|it| SiteTrack { peers: peers_of(it), ..SiteTrack::default() })
            .collect();
        let members: Vec<_> = settings.sites_by_device().into_values().collect();
        for (member, seats) in members.iter().enumerate() {
            for (&site, seat) in seats.iter().zip(0..=u8::MAX) {
                (tracks[site].member, tracks[site].seat) = (member, seat);
            }
        }
        let mut in_order: Vec<usize> = (0..sites.len()).collect();
        let whereabouts = |site: usize| {
            sites[site].place.as_ref().map(|it| (&it.road, !it.is_rising, it.position))
        };
        in_order.sort_by(|a, b| {
            whereabouts(*a).partial_cmp(&whereabouts(*b)).unwrap_or(std::cmp::Ordering::Equal)
        });
        let rows = in_order.chunks(sites.len().div_ceil(MOST_ROWS).max(1)).enumerate();
        let places = rows.map(|(row, together)| {
            together.iter().for_each(|&site| tracks[site].row = row);
            let place = sites[together[0]].place.as_ref();
            MapPlace {
                sites: together.iter().map(|&site| sites[site].name.clone()).collect(),
                road: place.map(|it| it.road.clone()),
                direction: place.map(|it| if it.is_rising { "rising" } else { "falling" }),
                position: place.map(|it| it.position),
            }
        });
        Self {
            schedule: plan.schedule,
            label_window: settings.label_window.into(),
            detect_within_slots: settings.detect_within_us.div_ceil(plan.schedule.period_us),
            grade: if settings.is_published { 1.0 } else { GRADE },
            most_changes: (CHANGES / sites.len().max(1)).clamp(CHANGES_A_SITE.0, CHANGES_A_SITE.1),
            site_with_id: sites.iter().map(|site| site_id(&site.name)).zip(0..).collect(),
            places: places.collect(),
            tracks,
            members,
            listeners: listeners(plan),
        }
    }

    /// By row of the map.
    pub fn places(&self) -> &[MapPlace] {
        &self.places
    }

    /// Changes when a row of the map comes to mean other sites.
    pub fn layout(&self) -> u32 {
        site_id(&Vec::from_iter(self.places.iter().map(|place| place.sites.join(" "))).join("\n"))
    }

    pub fn listeners(&self, member: usize) -> u64 {
        self.listeners[member]
    }

    pub fn row_of(&self, site: usize) -> usize {
        self.tracks[site].row
    }

    fn cell_of_vote(&self, vote: i8) -> MapCell {
        let grades = (f32::from(vote) / self.grade).abs().ceil() as i8;
        MapCell { vote: grades * vote.signum(), marks: MapCell::HEARD }
    }

    /// What stands now, by row of the map.
    pub fn standing(&self) -> Vec<MapCell> {
        let mut cells = vec![MapCell::default(); self.places.len()];
        for SiteTrack { row, votes, verdicts, .. } in &self.tracks {
            cells[*row] |=
                votes.last().map_or_else(MapCell::default, |vote| self.cell_of_vote(vote));
            if let Some(verdict) = verdicts.last() {
                cells[*row] |= MapCell::of_verdict(verdict.is_alarm(), verdict.in_incident);
            }
        }
        cells
    }

    /// Returns the time, the row and the cell of each vote that is the member's own.
    pub fn handle_votes(
        &mut self,
        member: usize,
        packet: &[u8],
        now_us: u64,
    ) -> Vec<(u64, usize, MapCell)> {
        let Ok(PeerMessage::Votes { key: sent, votes }) = decode(packet) else { return Vec::new() };
        let horizon = self.schedule.slot_at(now_us).next();
        let take = |&[a, b, c, d, low, high, vote]: &[u8; 7]| {
            let site = *self.site_with_id.get(&u32::from_le_bytes([a, b, c, d]))?;
            let key = Key(sent.saturating_sub(u16::from_le_bytes([low, high]).into()));
            let track =
                Some(&mut self.tracks[site]).filter(|it| it.member == member && key <= horizon)?;
            track.votes.set(key, Some(vote.cast_signed()), self.most_changes);
            Some((self.schedule.start_us(key), track.row, self.cell_of_vote(vote.cast_signed())))
        };
        votes.as_chunks().0.iter().filter_map(take).collect()
    }

    /// Returns its row and its cell.
    pub fn handle_decision(
        &mut self,
        site: usize,
        key: Key,
        vote: Option<Vote>,
        in_incident: bool,
    ) -> (usize, MapCell) {
        let (track, verdict) = (
            &mut self.tracks[site],
            HeardDecision { said: Prediction::default().with_vote(vote), in_incident },
        );
        track.verdicts.set(key, Some(verdict), self.most_changes);
        (track.row, MapCell::of_verdict(verdict.is_alarm(), in_incident))
    }

    /// What a member's sites last said stands no longer. Returns those sites.
    pub fn handle_away(&mut self, member: usize, now_us: u64) -> &[usize] {
        let next = self.schedule.slot_at(now_us).next();
        for &site in &self.members[member] {
            self.tracks[site].votes.set(next, None, self.most_changes);
            self.tracks[site].verdicts.set(next, None, self.most_changes);
        }
        &self.members[member]
    }

    /// A site's `labels` have changed among `keys`. `undecided` is the next slot.
    pub(super) fn handle_label(
        &mut self,
        site: usize,
        keys: Range<Key>,
        labels: &MarkRuns,
        undecided: Key,
    ) {
        let (track, end) = (&mut self.tracks[site], keys.end.min(undecided.next()));
        if keys.start < end && (end >= track.labelled_to || track.labelled_to > undecided.next()) {
            track.labelled_to = end;
            // A label of the slot that is being decided says nothing until the next.
            track.last_labels.set(
                end.max(undecided),
                labels.get(Key(end.0 - 1)).class(),
                self.most_changes,
            );
        }
    }

    /// Each with its row of the map.
    pub fn labelled_incidents(
        &self,
        engine: &dyn Inspect,
        during_us: Range<u64>,
    ) -> Vec<(usize, Range<u64>)> {
        let keys =
            self.schedule.slot_at(during_us.start)..self.schedule.slot_at(during_us.end).next();
        let mut incidents = Vec::new();
        for (site, track) in self.tracks.iter().enumerate() {
            let runs = engine.labelled(site, keys.clone()).into_iter();
            incidents.extend(runs.filter(|(_, mark)| mark.class() == Some(Class(1))).map(
                |(keys, _)| {
                    (
                        track.row,
                        self.schedule.start_us(keys.start)..self.schedule.start_us(keys.end),
                    )
                },
            ));
        }
        incidents
    }

    fn past(
        &self,
        engine: &dyn Inspect,
        site: usize,
        key: Key,
        verdict: HeardDecision,
    ) -> PastDecision {
        let mark =
            engine.labelled(site, key..key.next()).first().map_or_else(Mark::default, |it| it.1);
        PastDecision::new(key, self.schedule.start_us(key), verdict.said, mark)
    }

    /// `names` are all sites'.
    pub fn explain(
        &self,
        engine: &dyn Inspect,
        (site, key): (usize, Key),
        names: &[String],
        now_us: u64,
    ) -> Option<(PastDecision, Vec<SiteVote>)> {
        let track = &self.tracks[site];
        let verdict = track.verdicts.at(key).filter(|_| key <= self.schedule.slot_at(now_us))?;
        let voice = |peer: usize| {
            let score = self.tracks[peer].votes.at(key).map(|vote| f32::from(vote) / self.grade);
            SiteVote {
                name: names[peer].clone(),
                is_missing: score.is_none(),
                score,
                ..SiteVote::default()
            }
        };
        let others = track.peers.iter().map(|&peer| usize::from(peer)).filter(|peer| *peer != site);
        Some((
            self.past(engine, site, key, verdict),
            [site].into_iter().chain(others).map(voice).collect(),
        ))
    }
}

/// By member.
fn listeners(plan: &TaskPlan) -> Vec<u64> {
    let (mut listeners, mut to_all) = (vec![0; plan.roles.len()], 0);
    for name in plan.roles.iter().filter_map(|role| role.role()).flat_map(|role| role.neighbours())
    {
        match plan.roles.binary_search_by(|role| role.device.as_str().cmp(name)) {
            Ok(speaker) => listeners[speaker] += 1,
            Err(_) => to_all += 1,
        }
    }
    listeners.into_iter().map(|count| count + to_all).collect()
}
