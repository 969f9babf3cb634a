//! A fusion task's records, from the first report to the label.
//!
//! Records are decided in order, each once: when every site that is there has reported, or else
//! at its deadline.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;

use fogline_core::internal::fusion::{Down, Up};
use fogline_core::internal::{Class, SECOND_US, Schedule, decode};
use fogline_core::{Key, stored};

use super::FusionSettings;
use super::history::History;
use super::learner::{Answer, Downlink, Learner, Seat};
use crate::engine::{Context, Decision, Outcome, Outcomes, Rejection, Status, TaskEngine};

/// Answers are called `warming-up` until this many labels, of at least two classes, are learned.
const WARM_UP_LABELS: u64 = 20;
/// After a stall of more slots than this, the oldest are passed over and not decided.
const MAX_BACKLOG_SLOTS: u64 = 20_000;
/// If the clock steps back by no more than this or two slots, decisions pause until it catches up.
const LONGEST_PAUSE_US: u64 = 10 * SECOND_US;

pub(super) struct Fusion<L: Learner> {
    schedule: Schedule,
    site_names: Vec<String>,
    seats: Vec<Seat>,
    /// Each member's sites, by seat.
    members: Vec<Vec<usize>>,
    sites_learn: bool,
    learner: L,
    /// Nothing is decided until a device has joined.
    started: bool,
    /// The oldest record that is not decided yet.
    next_key: Option<Key>,
    reports: BTreeMap<Key, Vec<Option<L::Report>>>,
    /// The newest record that each site has reported on. Nothing older is awaited from it.
    reported_through: Box<[Option<Key>]>,
    /// Labels that came before their record was decided.
    early_labels: BTreeMap<Key, Class>,
    history: History<L::Memo>,
    labels_by_class: Box<[u64]>,
}

stored!(Fusion<L: Learner> { learner, next_key, reports, reported_through, early_labels, history, labels_by_class } if is_sound);

impl<L: Learner> Fusion<L> {
    pub fn new(settings: &FusionSettings, schedule: Schedule, learner: L) -> Self {
        let members: Vec<_> = settings.sites_by_device().into_values().collect();
        let mut seats = vec![Seat::default(); settings.sites.len()];
        for (member, sites) in members.iter().enumerate() {
            sites
                .iter()
                .zip(0..=u8::MAX)
                .for_each(|(&site, seat)| seats[site] = Seat { member, seat });
        }
        Self {
            schedule,
            site_names: settings.sites.iter().map(|site| site.name.clone()).collect(),
            members,
            sites_learn: settings.method.policy().learns(),
            learner,
            started: false,
            next_key: None,
            reports: BTreeMap::new(),
            reported_through: vec![None; seats.len()].into(),
            seats,
            early_labels: BTreeMap::new(),
            history: History::new(settings.label_window as usize),
            labels_by_class: vec![0; settings.classes.len()].into(),
        }
    }

    fn is_sound(&self) -> bool {
        self.reports.values().all(|reports| reports.len() == self.seats.len())
    }

    fn undecided(&self) -> Option<Key> {
        self.next_key.filter(|_| self.started)
    }

    /// The newest slot that a device with a good clock could be reporting on.
    fn horizon(&self, context: &Context<'_>) -> Key {
        self.schedule.slot_at(context.now.unix_us.saturating_add(self.schedule.wait_us))
    }

    fn is_complete(&self, key: Key, context: &Context<'_>) -> bool {
        let awaited = |(seat, through): (&Seat, &Option<Key>)| {
            *through < Some(key) && context.expects(seat.member)
        };
        self.reports.contains_key(&key)
            && !self.seats.iter().zip(&self.reported_through).any(awaited)
    }

    fn decide(&mut self, key: Key, context: &mut Context<'_>) {
        self.next_key = Some(key.next());
        let reports = self.reports.remove(&key).unwrap_or_else(|| no_reports(self.seats.len()));
        let silent = self.site_names.iter().zip(&reports).filter(|(_, report)| report.is_none());
        let missing: Vec<String> = silent.map(|(name, _)| name.clone()).collect();
        let Answer { vote, memo, effort } =
            self.learner.decide(reports, &mut Downlink { key, seats: &self.seats, context });
        let status = match (self.is_warm(), missing.is_empty()) {
            (false, _) => Status::WarmingUp,
            (true, false) => Status::Degraded,
            (true, true) => Status::Ok,
        };
        context.decide(Decision { key, vote, status, missing, effort });
        self.history.push(key, memo);
        if let Some(class) = self.early_labels.remove(&key) {
            self.learn(key, class, context);
        }
    }

    fn is_warm(&self) -> bool {
        let classes_seen = self.labels_by_class.iter().filter(|labels| **labels > 0).count();
        classes_seen >= 2 && self.labels_by_class.iter().sum::<u64>() >= WARM_UP_LABELS
    }

    fn learn(&mut self, key: Key, class: Class, context: &mut Context<'_>) -> Outcome {
        let memo = match self.history.label(key, class) {
            Ok(memo) => memo,
            Err(outcome) => return outcome,
        };
        self.labels_by_class[class.index()] += 1;
        if self.sites_learn {
            (0..self.members.len())
                .for_each(|member| context.send(member, key, &Down::Label { class }));
        }
        self.learner.learn(memo, class, &mut Downlink { key, seats: &self.seats, context });
        Outcome::Learned
    }

    /// Moves on to `key` without deciding what lies before it.
    fn skip_to(&mut self, key: Key) {
        self.next_key = Some(key);
        self.reports = self.reports.split_off(&key);
        self.early_labels = self.early_labels.split_off(&key);
    }
}

fn no_reports<Report>(sites: usize) -> Vec<Option<Report>> {
    (0..sites).map(|_| None).collect()
}

impl<L: Learner> TaskEngine for Fusion<L> {
    fn handle_joined(&mut self, member: usize, context: &mut Context<'_>) {
        let unix_us = context.now.unix_us;
        if !std::mem::replace(&mut self.started, true) {
            // A restored task goes on from the oldest record that can still be decided in time.
            let in_time =
                self.schedule.slot_at(unix_us.saturating_sub(self.schedule.wait_us)).next();
            self.skip_to(
                self.next_key
                    .map_or(self.schedule.slot_at(unix_us).next(), |next| next.max(in_time)),
            );
        }
        let mut downlink =
            Downlink { key: self.schedule.slot_at(unix_us), seats: &self.seats, context };
        self.members[member].iter().for_each(|&site| self.learner.greet(site, &mut downlink));
    }

    fn handle_message(
        &mut self,
        member: usize,
        key: Key,
        message: &[u8],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let message: Up<'_> = decode(message)?;
        let site =
            *self.members[member].get(usize::from(message.seat())).ok_or(Rejection::Malformed)?;
        let report = self.learner.read(site, &message).ok_or(Rejection::Malformed)?;
        if key > self.horizon(context).next() {
            return Err(Rejection::Future);
        }
        if self.undecided().is_none_or(|next| key < next) {
            return Err(Rejection::Late);
        }
        let place =
            &mut self.reports.entry(key).or_insert_with(|| no_reports(self.seats.len()))[site];
        if place.is_some() {
            return Err(Rejection::Duplicate);
        }
        *place = Some(report);
        self.reported_through[site] = self.reported_through[site].max(Some(key));
        Ok(())
    }

    fn handle_label(
        &mut self,
        keys: Range<Key>,
        class: Class,
        context: &mut Context<'_>,
    ) -> Outcomes {
        let mut outcomes = Outcomes::default();
        for key in self.history.keys_in(keys.clone()) {
            outcomes.add(self.learn(key, class, context));
        }
        let current = self.schedule.slot_at(context.now.unix_us);
        let open = self
            .undecided()
            .map_or(0..0, |next| next.max(keys.start).0..current.next().min(keys.end).0);
        for key in open.map(Key) {
            outcomes.add(match self.early_labels.entry(key) {
                Entry::Occupied(first) => Outcome::of_repeat(*first.get(), class),
                Entry::Vacant(place) => {
                    place.insert(class);
                    Outcome::Pending
                }
            });
        }
        if outcomes.is_empty() {
            outcomes.add(self.history.absence(keys.start));
        }
        outcomes
    }

    fn handle_clock_jump(&mut self, before_us: u64, context: &mut Context<'_>) {
        while let Some(key) =
            self.undecided().filter(|key| self.schedule.start_us(*key) <= before_us)
        {
            self.decide(key, context);
        }
        let Some(next) = self.next_key else { return };
        let upcoming = self.schedule.slot_at(context.now.unix_us).next();
        let repeated_slots = next.0.saturating_sub(upcoming.0);
        if repeated_slots > (LONGEST_PAUSE_US / self.schedule.period_us).max(2) {
            self.history.forget_from(upcoming);
            self.reported_through.fill(None);
            self.reports.clear();
            self.early_labels.clear();
            self.skip_to(upcoming);
        } else {
            self.skip_to(next.max(upcoming));
        }
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        let unix_us = context.now.unix_us;
        let oldest = Key(self.schedule.slot_at(unix_us).0.saturating_sub(MAX_BACKLOG_SLOTS));
        if self.undecided().is_some_and(|next| next < oldest) {
            self.skip_to(oldest);
        }
        while let Some(key) = self.undecided() {
            let complete = self.schedule.start_us(key) <= unix_us && self.is_complete(key, context);
            if !complete && unix_us < self.schedule.deadline_us(key) {
                break;
            }
            self.decide(key, context);
        }
    }

    fn poll_timeout(&self, unix_us: u64) -> Option<u64> {
        let key = self.undecided()?;
        // Devices whose clocks are a little fast can complete a record before its slot starts.
        let start_us = self.schedule.start_us(key);
        Some(if start_us > unix_us && self.reports.contains_key(&key) {
            start_us
        } else {
            self.schedule.deadline_us(key)
        })
    }
}
