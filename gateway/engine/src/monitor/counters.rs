//! Counts what passes through one task. A packet costs it an addition, and a label a few look-ups.

use std::collections::BTreeMap;

use bytes::Bytes;
use fogline_core::learn::Vote;
use fogline_core::time::SECOND_US;
use fogline_core::{Instant, Key};

use super::rollups::{Counts, RollupRow, Rollups};
use crate::clock::Now;
use crate::kinds::chain::ChainView;
use crate::kinds::peers::PeersView;
use crate::scores::{LabelChange, RecentScores};
use crate::task::{Decision, DecisionStatus, Inspect, Kind, MapCell, TaskPlan};

const FASTEST_PACE_US: u64 = SECOND_US / 4;
/// Roll-ups join a commit this seldom, since each time dirties a page.
const STORE_EVERY_US: u64 = 600 * SECOND_US;

/// What is followed of only one kind of task.
pub enum KindView {
    Fusion,
    Peers(PeersView),
    Chain(ChainView),
}

/// A decider's last decision.
#[derive(Clone, Debug)]
pub(super) struct LastDecision {
    pub key: Key,
    pub unix_us: u64,
    pub vote: Option<Vote>,
    pub status: DecisionStatus,
    pub missing: Vec<String>,
    pub in_incident: bool,
}

pub struct Monitor {
    pub subject: KindView,
    pub(super) rollups: Rollups,
    pub(super) recent: RecentScores,
    /// In rising order.
    pub(super) deciders: Vec<String>,
    pub(super) latest: Vec<Option<LastDecision>>,
    /// Who decided last.
    pub(super) newest: usize,
    /// Since it began: the traffic, and the decisions that were ok, warming up and degraded.
    pub totals: Counts,
    pub decisions: [u64; 3],
    /// Of a fusion task.
    member_of_site: BTreeMap<String, usize>,
    raw_slot_bytes: Vec<f64>,
    period_us: u64,
    horizon_us: u64,
    /// Time is counted in *steps* of this length, which are whole slots.
    pace_us: u64,
    step: u64,
    /// The traffic of this step.
    pending: Counts,
    now: Now,
    stored_at: Instant,
}

impl Monitor {
    /// `topic_bytes` gives the length of a device's topic.
    pub fn new(
        plan: &TaskPlan,
        engine: &dyn Inspect,
        now: Now,
        topic_bytes: impl Fn(&str) -> usize,
    ) -> Self {
        let (period_us, horizon_us) =
            (plan.schedule.period_us, plan.horizon_slots() * plan.key_us());
        let mut member_of_site = BTreeMap::new();
        let (subject, pace_us) = match &plan.kind {
            Kind::Fusion(settings) => {
                let all = settings.unrolled();
                for (member, sites) in all.sites_by_device().values().enumerate() {
                    member_of_site
                        .extend(sites.iter().map(|&site| (all.sites[site].name.clone(), member)));
                }
                (KindView::Fusion, FASTEST_PACE_US.next_multiple_of(period_us))
            }
            Kind::Peers(settings) => (
                KindView::Peers(PeersView::new(settings, plan)),
                FASTEST_PACE_US.next_multiple_of(period_us),
            ),
            Kind::Chain(settings) => (KindView::Chain(ChainView::new(settings)), SECOND_US),
        };
        let deciders: Vec<String> = match plan.peers() {
            Some(settings) => settings.sites.iter().map(|site| site.name.clone()).collect(),
            None => plan.deciders().into_iter().map(str::to_owned).collect(),
        };
        let layout = if let KindView::Peers(peers) = &subject { peers.layout() } else { 0 };
        Self {
            subject,
            rollups: Rollups::new(pace_us, layout, now.unix_us),
            recent: RecentScores::recall(engine, deciders.len(), now.unix_us, horizon_us),
            latest: vec![None; deciders.len()],
            deciders,
            newest: 0,
            totals: Counts::default(),
            decisions: [0; 3],
            member_of_site,
            raw_slot_bytes: super::raw_traffic::slot_bytes(plan, now.unix_us, topic_bytes),
            period_us,
            horizon_us,
            pace_us,
            step: now.unix_us / pace_us,
            pending: Counts::default(),
            now,
            stored_at: now.instant,
        }
    }

    pub fn decider(&self, name: &str) -> Option<usize> {
        self.deciders.binary_search_by(|known| known.as_str().cmp(name)).ok()
    }

    pub fn peers(&self) -> Option<&PeersView> {
        if let KindView::Peers(peers) = &self.subject { Some(peers) } else { None }
    }

    pub fn peers_mut(&mut self) -> Option<&mut PeersView> {
        if let KindView::Peers(peers) = &mut self.subject { Some(peers) } else { None }
    }

    /// Closes the steps that are over. Call it before anything else of that moment.
    pub fn handle_time(&mut self, now: Now, is_present: impl Fn(usize) -> bool) {
        let (before, step) = (std::mem::replace(&mut self.now, now), now.unix_us / self.pace_us);
        if step == self.step {
            return;
        }
        // The date may have been set, and then no such time has passed.
        let most_steps = now.instant.since(before.instant).div_ceil(self.pace_us) + 1;
        let steps = step.checked_sub(self.step).filter(|steps| *steps <= most_steps).unwrap_or(1);
        let start_us = std::mem::replace(&mut self.step, step) * self.pace_us;
        let present =
            self.raw_slot_bytes.iter().enumerate().filter(|(member, _)| is_present(*member));
        let bytes_a_us = present.map(|(_, bytes)| bytes).sum::<f64>() / self.period_us as f64;
        let spell = |covered: u64| Counts {
            covered,
            raw_bytes: (bytes_a_us * covered as f64).round() as u64,
            ..Counts::default()
        };
        let cells = self.peers().map_or_else(Vec::new, PeersView::standing);
        let pending = std::mem::take(&mut self.pending);
        self.totals += pending;
        self.totals += spell(steps * self.pace_us);
        self.rollups.at(now.unix_us, start_us, |bucket| bucket.counts += pending);
        self.rollups.over(
            now.unix_us,
            start_us..start_us + steps * self.pace_us,
            |bucket, overlap_us| {
                bucket.counts += spell(overlap_us);
                cells.iter().enumerate().for_each(|(row, cell)| bucket.paint(row, *cell));
            },
        );
    }

    /// Takes the weight of a packet to or from a device.
    pub fn handle_traffic(&mut self, bytes: u64) {
        self.pending.bytes += bytes;
        if self.raw_slot_bytes.is_empty() {
            self.pending.raw_bytes += bytes;
        }
    }

    /// Takes a chain's item as it arrives.
    pub fn handle_item(&mut self, source: usize, key: Key, payload: &Bytes) {
        if let KindView::Chain(gallery) = &mut self.subject {
            self.pending.raw_bytes += gallery.handle_item(source, key, payload);
        }
    }

    pub fn handle_decision(&mut self, plan: &TaskPlan, decision: &Decision) {
        let Some(decider) = decision.by.as_ref().map_or(Some(0), |by| self.decider(&by.name))
        else {
            return;
        };
        let Decision { key, vote, status, .. } = *decision;
        let (unix_us, missing) = (decision.unix_us(plan), decision.missing.clone());
        let in_incident = decision.by.as_ref().is_some_and(|by| by.in_incident == Some(true));
        self.decisions[status as usize] += 1;
        self.latest[decider] =
            Some(LastDecision { key, unix_us, vote, status, missing, in_incident });
        self.newest = decider;
        match &mut self.subject {
            KindView::Fusion => {}
            KindView::Peers(peers) => {
                let (row, cell) = peers.handle_decision(decider, key, vote, in_incident);
                self.paint(unix_us, row, cell);
            }
            KindView::Chain(gallery) => gallery.handle_decision(decider, decision),
        }
    }

    /// Takes what a member has told its neighbours, and the weight of that packet.
    pub fn handle_votes(&mut self, member: usize, packet: &[u8], bytes: u64) {
        let KindView::Peers(peers) = &mut self.subject else { return };
        self.pending.bytes += bytes * (1 + peers.listeners(member));
        for (unix_us, row, cell) in peers.handle_votes(member, packet, self.now.unix_us) {
            self.paint(unix_us, row, cell);
        }
    }

    /// A member has left, or fallen silent.
    pub fn handle_away(&mut self, member: usize) {
        if let KindView::Peers(peers) = &mut self.subject {
            peers
                .handle_away(member, self.now.unix_us)
                .iter()
                .for_each(|&site| self.latest[site] = None);
            self.newest = self.latest.iter().position(Option::is_some).unwrap_or(0);
        }
    }

    fn paint(&mut self, unix_us: u64, row: usize, cell: MapCell) {
        self.rollups.at(self.now.unix_us, unix_us, |bucket| bucket.paint(row, cell));
    }

    pub fn handle_relabelled(&mut self, mut change: LabelChange) {
        // A booking can score a forecast at once, which must not pass for a wrong clock.
        change.unix_us = change.unix_us.saturating_sub(self.horizon_us);
        self.recent.apply(change, self.now.unix_us);
        let [before, after] = change.labels.map(|label| {
            let [right, majority_right, last_label_right] =
                label.map_or([0; 3], |it| change.said.hits(it));
            let scored = label.is_some().into();
            Counts { scored, right, majority_right, last_label_right, ..Counts::default() }
        });
        self.rollups.at(self.now.unix_us, change.unix_us, |bucket| {
            let counts = &mut bucket.counts;
            *counts = *counts - before;
            *counts += after;
            // A power cut may have lost the count of the earlier label.
            for hits in
                [&mut counts.right, &mut counts.majority_right, &mut counts.last_label_right]
            {
                *hits = counts.scored.min(*hits);
            }
        });
    }

    /// The sites that the last decisions were made without, each with its member.
    pub fn missing_sites(&self) -> impl Iterator<Item = (usize, &str)> {
        let missing = self.latest.iter().flatten().flat_map(|latest| &latest.missing);
        missing.filter_map(|site| Some((*self.member_of_site.get(site)?, site.as_str())))
    }

    /// What should join a commit that is being made anyway.
    pub fn poll_rollups(&mut self, task: &str, now: Instant, is_last: bool) -> Vec<RollupRow> {
        if now.since(self.stored_at) < STORE_EVERY_US && !is_last {
            return Vec::new();
        }
        self.stored_at = now;
        self.rollups.take_unstored(task)
    }

    pub fn restore(&mut self, rows: &[RollupRow]) {
        rows.iter().for_each(|row| self.rollups.restore(self.now.unix_us, row));
    }
}
