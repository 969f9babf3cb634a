//! A fusion task's records, from the first report to the label.
//!
//! Records are decided in order, each once: when every site that is there has reported, or else
//! at its deadline. Reports that come later are kept where the method can still learn from them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fogline_core::Key;
use fogline_core::kinds::fusion::Up;
use fogline_core::learn::Class;
use fogline_core::time::{SECOND_US, Schedule};
use fogline_core::wire::decode;
use smallvec::SmallVec;

use super::inbox::Inbox;
use super::records::{KeptRecord, RecordWindow};
use crate::clock::Now;
use crate::devices::Rejection;
use crate::kinds::fusion::methods::{Downlink, Learner, LearnerAnswer, SiteReport};
use crate::kinds::fusion::room::{RoomEngine, RoomLayout, SiteAddress};
use crate::kinds::fusion::settings::{FusionMethod, FusionSettings};
use crate::labels::{Claim, Mark, MarkRuns, Outcomes};
use crate::scores::Baselines;
use crate::task::{Context, Decision, DecisionStatus};

/// After a stall of more slots than this, the oldest are passed over and not decided.
const MAX_BACKLOG_SLOTS: u64 = 30_000;
/// If the clock steps back by no more than this or two slots, decisions pause until it catches up.
const LONGEST_PAUSE_US: u64 = 10 * SECOND_US;
/// The reports of this many are gathered without allocating.
pub(super) const FEW_SITES: usize = 8;

pub struct SlotRoom<L: Learner> {
    pub schedule: Schedule,
    pub method: FusionMethod,
    pub layout: RoomLayout,
    /// A label trains the record this many slots before its own.
    pub horizon_slots: u64,
    /// The sites that vote with a given model, and so need no labels.
    given_sites: Vec<usize>,
    pub learner: L,
    /// Nothing is decided until a device has joined.
    pub(super) started: bool,
    /// The oldest record that is not decided yet.
    pub next_key: Option<Key>,
    /// The site that was last waited for. Looking there first saves going over them all for every
    /// report.
    last_awaited: usize,
    pub inbox: Inbox<L::Report>,
    pub history: RecordWindow<L::Memo>,
    /// Labels that came before their record.
    pub waiting_labels: MarkRuns,
    /// The slot by which the device that joined last should have delivered its spool.
    pub spools_due: Option<Key>,
    /// Whether a past record has been added to, so that a label may no longer have to wait.
    pub has_backfill: bool,
    /// Labels that the sites will be sent with the next batch.
    pub unsent_labels: BTreeMap<Key, Class>,
    pub labels_learned: u64,
    /// Of those that the present model has had.
    pub labels_by_class: Box<[u64]>,
    pub baselines: Baselines,
}

impl<L: Learner> SlotRoom<L> {
    pub fn new(
        settings: &FusionSettings,
        schedule: Schedule,
        layout: &RoomLayout,
        learner: L,
    ) -> Self {
        let interval =
            if settings.method.speaks_on_change() { schedule.heartbeat_slots.into() } else { 1 };
        let window = settings.kept_records() as usize;
        Self {
            schedule,
            method: settings.method,
            layout: layout.clone(),
            horizon_slots: settings.horizon_slots.into(),
            given_sites: settings.given_voters(),
            learner,
            baselines: Baselines::default(),
            started: false,
            next_key: None,
            last_awaited: 0,
            inbox: Inbox::new(
                settings.sites.len(),
                interval,
                window + 2 * MAX_BACKLOG_SLOTS as usize,
            ),
            waiting_labels: MarkRuns::default(),
            spools_due: None,
            has_backfill: false,
            labels_learned: 0,
            unsent_labels: BTreeMap::new(),
            history: RecordWindow::new(window),
            labels_by_class: vec![0; settings.classes.len()].into(),
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        let classes = self.labels_by_class.len();
        self.waiting_labels.fit(classes)
            && self.history.marks().all(|(_, mark)| mark.fits(classes))
            && self.inbox.reports().all(|report| self.learner.can_use(&report))
    }

    fn undecided(&self) -> Option<Key> {
        self.next_key.filter(|_| self.started)
    }

    /// When to stop waiting for reports. A learner that may ask for more gets half of the wait.
    fn gathered_us(&self, key: Key) -> u64 {
        let reserved_us = if L::PULLS_FRAGMENTS {
            (self.schedule.wait_us - self.schedule.batch_us) / 2
        } else {
            0
        };
        self.schedule.deadline_us(key) - reserved_us
    }

    fn is_gathered(&mut self, key: Key, context: &Context<'_>) -> bool {
        context.now.unix_us >= self.gathered_us(key)
            || context.now.unix_us >= self.schedule.start_us(key) && self.is_complete(key, context)
    }

    fn is_complete(&mut self, key: Key, context: &Context<'_>) -> bool {
        let mut sites =
            (self.last_awaited..self.layout.addresses.len()).chain(0..self.last_awaited);
        let is_awaited = |&site: &usize| {
            !self.inbox.has_reached(site, key)
                && context.expects(self.layout.addresses[site].member)
        };
        if let Some(site) = sites.clone().find(is_awaited) {
            self.last_awaited = site;
            return false;
        }
        sites.any(|site| self.inbox.has_reached(site, key))
    }

    /// Decides a record, unless the learner wants more and there is time for that. Returns whether
    /// it did.
    fn decide(&mut self, key: Key, is_overdue: bool, context: &mut Context<'_>) -> bool {
        let received = |(site, seat): (usize, &SiteAddress)| {
            self.inbox.received(site, key, context.expects(seat.member))
        };
        let reports: SmallVec<[_; FEW_SITES]> =
            self.layout.addresses.iter().enumerate().map(received).collect();
        let sites = &mut Downlink { key, addresses: &self.layout.addresses, context };
        if !is_overdue && !self.learner.is_ready(&reports, sites) {
            return false;
        }
        let LearnerAnswer { vote, memo, effort } = self.learner.decide(&reports, sites);
        let is_absent = |site: &usize| {
            reports[*site].as_ref().is_none_or(|received| received.report.is_blank())
        };
        let absent: Vec<usize> = (0..reports.len()).filter(is_absent).collect();
        let has_given = self.given_sites.iter().any(|site| !is_absent(site));
        let status = DecisionStatus::of(self.is_warm() || has_given, absent.is_empty());
        let (missing, detail) = (self.layout.names_of(&absent), effort.map(|it| Arc::new(it) as _));
        context.decide(Decision {
            missing,
            detail,
            ..Decision::new(self.layout.place, key, vote, status)
        });
        self.next_key = Some(key.next());
        let prediction = Some(self.baselines.guess().with_vote(vote));
        self.history.push(
            key,
            KeptRecord { memo, absent: Some(absent), prediction, mark: Mark::default() },
        );
        self.learn_waiting(key, context);
        if let Some(spent) =
            if L::USES_HINDSIGHT { self.history.expired_through() } else { Some(key) }
        {
            self.inbox.discard_through(spent);
        }
        true
    }

    /// Moves on to `next` without deciding what lies before it. What is known of that can be
    /// labelled.
    fn skip_to(&mut self, next: Key) {
        let skipped = self.next_key.replace(next).unwrap_or(next)..next;
        self.history.go_to(next);
        self.inbox.recall_future(skipped.clone());
        if L::USES_HINDSIGHT {
            self.inbox
                .known(skipped)
                .into_iter()
                .for_each(|key| self.history.push(key, KeptRecord::default()));
        }
        self.has_backfill = true;
    }

    fn limit_backlog(&mut self, unix_us: u64) {
        let oldest = Key(self.schedule.slot_at(unix_us).0.saturating_sub(MAX_BACKLOG_SLOTS));
        if self.undecided().is_some_and(|next| next < oldest) {
            self.skip_to(oldest);
        }
    }

    /// Goes on with the slot after the present one, whichever way the clock has moved.
    fn resume(&mut self, unix_us: u64) {
        let upcoming = self.schedule.slot_at(unix_us).next();
        let next = self.next_key.unwrap_or(upcoming);
        if next.0.saturating_sub(upcoming.0) > (LONGEST_PAUSE_US / self.schedule.period_us).max(2) {
            self.inbox.move_to_future(upcoming);
            self.skip_to(upcoming);
        } else {
            self.skip_to(next.max(upcoming));
        }
    }
}

impl<L: Learner> RoomEngine for SlotRoom<L> {
    fn handle_restart(&mut self) {
        self.started = false;
    }

    fn handle_joined(&mut self, member: usize, context: &mut Context<'_>) {
        let unix_us = context.now.unix_us;
        if !std::mem::replace(&mut self.started, true) {
            // Not with earlier slots, whose decisions may have been published just before a crash.
            self.resume(unix_us);
        }
        self.spools_due =
            Some(Key(self.schedule.slot_at(unix_us).0 + u64::from(self.schedule.heartbeat_slots)));
        let mut downlink = Downlink {
            key: self.schedule.slot_at(unix_us),
            addresses: &self.layout.addresses,
            context,
        };
        self.layout
            .sites_on(member)
            .for_each(|site| self.learner.send_settings(site, &mut downlink));
    }

    fn handle_message(
        &mut self,
        member: usize,
        key: Key,
        message: &[u8],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let message: Up<'_> = decode(message)?;
        let site = self.layout.site_at(member, message.seat()).ok_or(Rejection::Malformed)?;
        let Some(report) = self.learner.read(site, key, &message)? else { return Ok(()) };
        // The newest slot that a device with a good clock could be reporting on.
        if key
            > self
                .schedule
                .slot_at(context.now.unix_us.saturating_add(self.schedule.wait_us))
                .next()
        {
            return Err(Rejection::Future);
        }
        let next = self.undecided().ok_or(Rejection::Late)?;
        if key < next && !L::USES_HINDSIGHT {
            return Err(Rejection::Late);
        }
        let covered = self.inbox.file(site, key, &report)?;
        if key < next {
            covered.for_each(|key| self.history.push(Key(key), KeptRecord::default()));
            self.has_backfill = true;
        }
        Ok(())
    }

    fn handle_label(
        &mut self,

        keys: Range<Key>,
        claim: Claim,
        context: &mut Context<'_>,
    ) -> Outcomes {
        let record_of = |key: Key| Key(key.0.saturating_sub(self.horizon_slots));
        self.label(record_of(keys.start)..record_of(keys.end), claim, context)
    }

    fn handle_clock_jump(&mut self, before_us: u64, context: &mut Context<'_>) {
        self.limit_backlog(before_us);
        while let Some(key) =
            self.undecided().filter(|key| self.schedule.start_us(*key) <= before_us)
        {
            self.decide(key, true, context);
        }
        if self.started {
            self.resume(context.now.unix_us);
        }
    }

    fn advance(&mut self, context: &mut Context<'_>) {
        let unix_us = context.now.unix_us;
        self.limit_backlog(unix_us);
        while let Some(key) = self.undecided()
            && self.is_gathered(key, context)
            && self.decide(key, unix_us >= self.schedule.deadline_us(key), context)
        {}
    }

    fn poll_timeout(&self, Now { unix_us, .. }: Now) -> Option<u64> {
        let key = self.undecided()?;
        // Devices whose clocks are a little fast can complete a record before its slot starts.
        let start_us = self.inbox.has_reached(0, key).then(|| self.schedule.start_us(key));
        let mut checks = start_us.into_iter().chain([self.gathered_us(key)]);
        Some(checks.find(|at_us| *at_us > unix_us).unwrap_or(self.schedule.deadline_us(key)))
    }

    fn labels_learned(&self) -> u64 {
        self.labels_learned
    }
}
