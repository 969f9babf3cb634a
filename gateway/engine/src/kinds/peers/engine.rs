//! The gateway's part in a peers task: it keeps labels, passes them on, and keeps the sites'
//! decisions.

use std::ops::Range;

use fogline_core::Key;
use fogline_core::kinds::peers::{Down, Up};
use fogline_core::learn::{Class, Vote};
use fogline_core::time::Schedule;
use fogline_core::wire::decode;

use super::settings::PeersSettings;
use super::view::PeersView;
use crate::clock::Now;
use crate::devices::Rejection;
use crate::labels::{Claim, MAX_BOOKINGS, Mark, MarkRuns, Outcome, Outcomes, count};
use crate::task::{Context, Decision, Inspect, Notice, TaskEngine};

/// A site that has this many runs of labels lets go of those that are older than its window.
const OLD_RUNS: usize = 128;

#[derive(Clone, Debug, Default)]
pub(super) struct SiteLabels {
    pub(super) labels: MarkRuns,
    /// Those that await the next batch, or their slots.
    pub(super) unsent: MarkRuns,
    /// The slot of the last decision that it reported, and whether an incident was open then.
    pub(super) last_heard: Option<Key>,
    pub(super) in_incident: bool,
}

pub(super) struct SiteState {
    name: String,
    member: usize,
    seat: u8,
    learns: bool,
    pub(super) state: SiteLabels,
}

pub struct PeersEngine {
    schedule: Schedule,
    label_window: u64,
    label_batch: u64,
    pub(super) sites: Box<[SiteState]>,
    /// Each member's sites, by seat.
    members: Vec<Vec<usize>>,
    pub(super) progress: Progress,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    /// No site decided anything before this slot.
    pub(super) first_key: Option<Key>,
    pub(super) last_batch: u64,
    pub(super) labels_learned: u64,
}

impl PeersEngine {
    pub fn new(settings: &PeersSettings, schedule: Schedule) -> Self {
        let members: Vec<_> = settings.sites_by_device().into_values().collect();
        let site = |site: &super::settings::PeersSiteSettings| SiteState {
            name: site.name.clone(),
            member: 0,
            seat: 0,
            learns: site.learns(),
            state: SiteLabels::default(),
        };
        let mut sites: Box<[SiteState]> = settings.sites.iter().map(site).collect();
        for (member, seats) in members.iter().enumerate() {
            seats
                .iter()
                .zip(0..=u8::MAX)
                .for_each(|(&site, seat)| (sites[site].member, sites[site].seat) = (member, seat));
        }
        Self {
            schedule,
            label_window: settings.label_window.into(),
            label_batch: settings.label_batch(),
            sites,
            members,
            progress: Progress::default(),
        }
    }

    /// A site's labels, in the order of their slots.
    pub(super) fn labelled(&self, site: usize, keys: Range<Key>) -> Vec<(Range<Key>, Mark)> {
        self.sites[site].state.labels.within(keys).collect()
    }

    /// Takes what applies of an earlier task's, and returns what did not. The models are on the
    /// devices, which carry them over themselves.
    pub fn inherit(&mut self, old: &Self) -> Vec<String> {
        let mut resets = vec!["each device says which of its sites keep their models".to_owned()];
        self.progress.labels_learned = old.progress.labels_learned;
        if old.schedule.period_us == self.schedule.period_us {
            self.progress = old.progress;
            for site in &mut self.sites {
                let before = old.sites.binary_search_by(|it| it.name.cmp(&site.name));
                site.state =
                    before.map(|before| old.sites[before].state.clone()).unwrap_or_default();
            }
        } else {
            resets.push(
                "earlier slots can no longer be labelled, since the period gives them other keys"
                    .to_owned(),
            );
        }
        resets
    }

    /// The first slot that the sites have not decided.
    fn undecided(&self, unix_us: u64) -> Key {
        let current = self.schedule.slot_at(unix_us);
        if unix_us >= self.schedule.local_deadline_us(current) { current.next() } else { current }
    }

    /// A site learns a slot once, so a label can be replaced for it only until it is sent.
    fn apply_label(
        &mut self,
        site: usize,
        keys: Range<Key>,
        claim: Claim,
        undecided: Key,
    ) -> Outcomes {
        let SiteState { state: SiteLabels { labels, unsent, .. }, learns, .. } =
            &mut self.sites[site];
        let most = self.label_window as usize + MAX_BOOKINGS;
        let split = undecided.clamp(keys.start, keys.end);
        let (past, ahead) = (keys.start..split, split..keys.end);
        let blank = |labels: &MarkRuns| {
            let stretches = labels.survey(keys.clone()).into_iter();
            Vec::from_iter(stretches.filter(|(_, mark)| mark.is_blank()).map(|(keys, _)| keys))
        };
        let was_blank = blank(labels);
        let mut outcomes = labels.amend(past, |_, mark| {
            // It was labelled ahead, and its time has come since.
            mark.take_untrained(1);
            mark.settle(claim, 1).0
        });
        outcomes += labels.reserve(ahead, claim, most);
        let slots = |stretches: &[Range<Key>]| stretches.iter().map(count).sum::<u64>();
        self.progress.labels_learned = (self.progress.labels_learned + slots(&was_blank))
            .saturating_sub(slots(&blank(labels)));
        let still_unsent = Vec::from_iter(unsent.within(keys.clone()).map(|(keys, _)| keys));
        for keys in was_blank.into_iter().chain(still_unsent).filter(|_| *learns) {
            for (keys, mark) in labels.survey(keys) {
                unsent.set(keys, if mark.class().is_some() { mark } else { Mark::default() });
            }
        }
        if outcomes.has_changes() {
            labels.make_room(OLD_RUNS, Key(undecided.0.saturating_sub(self.label_window)));
            labels.make_room(most, undecided);
        }
        outcomes
    }

    fn send_labels(&mut self, site: usize, undecided: Key, context: &mut Context<'_>) {
        let SiteState { member, seat, state, .. } = &mut self.sites[site];
        for (keys, mark) in state.unsent.take_before(undecided) {
            let (slots, is_incident) = (count(&keys) as u32, mark.class() == Some(Class(1)));
            context.send(*member, keys.start, &Down::Labels { seat: *seat, slots, is_incident });
        }
    }
}

impl Inspect for PeersEngine {}

impl TaskEngine for PeersEngine {
    fn handle_restart(&mut self) {}

    fn handle_joined(&mut self, _: usize, context: &mut Context<'_>) {
        let upcoming = self.schedule.slot_at(context.now.unix_us).next();
        self.progress.first_key =
            Some(self.progress.first_key.map_or(upcoming, |first| first.min(upcoming)));
    }

    fn handle_message(
        &mut self,
        member: usize,
        key: Key,
        message: &[u8],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let message @ (Up::Decided { seat, .. } | Up::Weight { seat, .. }) = decode(message)?;
        let site = *self.members[member].get(usize::from(seat)).ok_or(Rejection::Malformed)?;
        let (alarm, in_incident, confidence, status) = match message {
            Up::Decided { alarm, in_incident, confidence, status, .. } => {
                (alarm, in_incident, confidence, status)
            }
            Up::Weight { peer, toward, away, .. } => {
                let (unix_us, peers) = (context.now.unix_us, context.view::<PeersView>());
                if let Some(next) =
                    peers.and_then(|it| it.handle_weight(site, peer, [toward, away], unix_us))
                {
                    context.send_once(member, self.schedule.slot_at(unix_us), &next);
                }
                return Ok(());
            }
        };
        let (SiteState { name, state, .. }, horizon) =
            (&mut self.sites[site], self.schedule.slot_at(context.now.unix_us).next());
        if key > horizon {
            return Err(Rejection::Future);
        }
        // One beyond the horizon was heard before the clock went back.
        if state.last_heard.is_some_and(|last| (key..=horizon).contains(&last)) {
            return Err(Rejection::Duplicate);
        }
        state.last_heard = Some(key);
        if std::mem::replace(&mut state.in_incident, in_incident) != in_incident {
            context.notice(Notice::Incident { site: name.clone(), is_open: in_incident });
        }
        context.decide(Decision::of_site(
            site,
            key,
            Vote { class: Class(alarm.into()), confidence },
            status,
            in_incident,
        ));
        Ok(())
    }

    fn handle_label(
        &mut self,
        sites: &[u16],
        keys: Range<Key>,
        claim: Claim,
        context: &mut Context<'_>,
    ) -> Outcomes {
        let undecided = self.undecided(context.now.unix_us);
        let oldest = Key(undecided.0.saturating_sub(self.label_window));
        let end = if claim.looks_ahead { keys.end } else { Key(undecided.0 + self.label_window) };
        let open = self.progress.first_key.unwrap_or(undecided).max(oldest).max(keys.start)
            ..end.min(keys.end);
        let mut outcomes = Outcomes::default();
        let known = self.sites.len();
        for site in sites.iter().map(|&site| usize::from(site)).filter(|site| *site < known) {
            if open.is_empty() {
                // A label that is kept is still known, wherever the clock has gone.
                if let [(_, mark)] = self.sites[site].state.labels.survey(keys.clone())[..]
                    && let repeat @ (Outcome::Duplicate | Outcome::Conflict) =
                        { mark }.reserve(claim)
                    && !mark.is_blank()
                {
                    outcomes.add_many(repeat, count(&keys));
                    continue;
                }
                let was_kept = keys.end <= oldest
                    && self.progress.first_key.is_some_and(|first| first < keys.end);
                outcomes.add(if was_kept { Outcome::Expired } else { Outcome::Unknown });
                continue;
            }
            outcomes += self.apply_label(site, open.clone(), claim, undecided);
            if let Some(peers) = context.view::<PeersView>() {
                peers.handle_label(site, open.clone(), &self.sites[site].state.labels, undecided);
            }
            if self.label_batch == 1 {
                self.send_labels(site, undecided, context);
            }
        }
        outcomes
    }

    fn handle_clock_jump(&mut self, _: u64, _: &mut Context<'_>) {}

    fn advance(&mut self, context: &mut Context<'_>) {
        let undecided = self.undecided(context.now.unix_us);
        let is_due = undecided.0 / self.label_batch != self.progress.last_batch;
        if self.progress.first_key.is_none() || !is_due {
            return;
        }
        context.note_change();
        self.progress.last_batch = undecided.0 / self.label_batch;
        (0..self.sites.len()).for_each(|site| self.send_labels(site, undecided, context));
    }

    fn poll_timeout(&self, Now { unix_us, .. }: Now) -> Option<u64> {
        let last_of_batch =
            Key((self.undecided(unix_us).0 / self.label_batch + 1) * self.label_batch - 1);
        self.progress.first_key.map(|_| self.schedule.local_deadline_us(last_of_batch))
    }

    fn labels_learned(&self) -> u64 {
        self.progress.labels_learned
    }
}
