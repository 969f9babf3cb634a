//! One device in one task: its session, and whether it is there.

use fogline_core::delivery::{Backoff, Link};
use fogline_core::time::{SECOND_US, Schedule, sooner};
use fogline_core::wire::ReadingCounts;
use fogline_core::{Capacity, Heap, Instant};

use super::rate_limit::RateLimit;

/// A device is given up on after this many.
pub const MISSED_HEARTBEATS: u64 = 3;
/// A device whose messages have all been out of time for this many slots, or seconds, is told the time.
const UNTIMELY_SLOTS: u64 = 2;
/// Invitations go on for as long as a device is away, since any of them may be lost.
const INVITATIONS: Backoff = Backoff { first_us: SECOND_US, cap_us: 300 * SECOND_US };
/// Room for the answers to a few requests for the time.
const LATEST_BYTES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Absent,
    /// It has been sent a session, and has not used it yet.
    Welcomed,
    Present,
    /// It has a session, but has missed its heartbeats.
    Silent,
    /// It cannot take its role, and is left alone until it says hello again.
    Declined,
}

pub struct Member {
    /// Its place in the deployment.
    pub device: usize,
    pub link: Link<Heap>,
    /// As of its last heartbeat.
    pub counts: ReadingCounts,
    pub bytes_allowed: RateLimit,
    /// When it last sent more than a heartbeat.
    pub reported_at: Option<Instant>,
    /// Whether its last will has come since its last hello.
    pub has_left: bool,
    /// Why it last declined.
    pub refusal: String,
    presence: Presence,
    /// How long it may say nothing.
    timeout_us: u64,
    heard_at: Option<Instant>,
    invite_at: Option<Instant>,
    invited_at: Option<Instant>,
    invitations: u8,
    untimely_since: Option<Instant>,
    /// How often telling it the time has not helped. The network may just be slow.
    clock_resyncs: u8,
}

impl Member {
    pub fn new(
        device: usize,
        spool_bytes: usize,
        Schedule { period_us, wait_us, heartbeat_slots, .. }: Schedule,
        bytes_allowed: RateLimit,
    ) -> Self {
        let link =
            Link::new(&mut Heap, spool_bytes, LATEST_BYTES, Capacity::HOST.packet_bytes as usize);
        Self {
            device,
            link,
            counts: ReadingCounts::default(),
            bytes_allowed,
            reported_at: None,
            has_left: false,
            refusal: String::new(),
            presence: Presence::Absent,
            timeout_us: MISSED_HEARTBEATS * u64::from(heartbeat_slots) * period_us + wait_us,
            heard_at: None,
            invite_at: None,
            invited_at: None,
            invitations: 0,
            untimely_since: None,
            clock_resyncs: 0,
        }
    }

    pub fn presence(&self) -> Presence {
        self.presence
    }

    pub fn heard_at(&self) -> Option<Instant> {
        self.heard_at
    }

    /// Whether none of its messages has been in time for long enough to suspect its clock.
    pub fn is_untimely(&self) -> bool {
        self.clock_resyncs > 0
    }

    pub fn is_expected(&self) -> bool {
        matches!(self.presence, Presence::Welcomed | Presence::Present)
    }

    pub fn welcome(&mut self, now: Instant, epoch: u16, capacity: Capacity) {
        self.link.set_packet_bytes(capacity.packet_bytes.min(Capacity::HOST.packet_bytes) as usize);
        self.link.open(now, epoch);
        self.untimely_since = None;
        (self.presence, self.heard_at, self.has_left) = (Presence::Welcomed, Some(now), false);
        self.invite_at = Some(now.after(INVITATIONS.delay_us(self.invitations)));
    }

    /// An envelope of its session has come.
    pub fn handle_heard(&mut self, now: Instant) {
        if self.presence != Presence::Present {
            (self.presence, self.invite_at, self.invitations) = (Presence::Present, None, 0);
        }
        self.heard_at = Some(now);
    }

    /// One of its messages came in its slot, or did not. A backlog is late too, but soon over.
    pub fn check_timeliness(
        &mut self,
        now: Instant,
        is_timely: bool,
        period_us: u64,
        invitations_allowed: &mut RateLimit,
    ) {
        let backoff =
            Backoff { first_us: UNTIMELY_SLOTS * period_us.max(SECOND_US), cap_us: u64::MAX };
        if is_timely {
            (self.untimely_since, self.clock_resyncs) = (None, 0);
        } else if now.since(*self.untimely_since.get_or_insert(now))
            >= backoff.delay_us(self.clock_resyncs)
        {
            if invitations_allowed.admit(now) {
                (self.untimely_since, self.clock_resyncs) = (None, (self.clock_resyncs + 1).min(8));
                self.invite_soon(now);
            }
            // It counts as untimely even while the rate limit delays its invitation.
            self.clock_resyncs = self.clock_resyncs.max(1);
        }
    }

    /// Ends its session, and asks it back at `invite_at`.
    pub fn dismiss(&mut self, invite_at: Option<Instant>) {
        self.link.close();
        (self.presence, self.invite_at, self.invitations) = (Presence::Absent, invite_at, 0);
    }

    pub fn decline(&mut self) {
        self.dismiss(None);
        self.presence = Presence::Declined;
    }

    /// Asks it for a hello, though no more than once a second.
    pub fn invite_soon(&mut self, now: Instant) {
        let earliest = self.invited_at.map_or(now, |last| last.after(INVITATIONS.first_us));
        self.invite_at = sooner(self.invite_at, Some(earliest));
    }

    fn silent_at(&self) -> Option<Instant> {
        self.heard_at.filter(|_| self.is_expected()).map(|at| at.after(self.timeout_us))
    }

    /// Returns whether it has just been given up on.
    pub fn poll_silence(&mut self, now: Instant) -> bool {
        let overdue = self.silent_at().is_some_and(|at| at <= now);
        if overdue {
            self.presence = Presence::Silent;
            self.invite_soon(now);
        }
        overdue
    }

    /// Returns whether to invite it now.
    pub fn poll_invitation(&mut self, now: Instant) -> bool {
        let due = self.invite_at.take_if(|at| *at <= now).is_some();
        if due {
            self.invited_at = Some(now);
            self.invite_at = (self.presence != Presence::Present)
                .then(|| now.after(INVITATIONS.delay_us(self.invitations)));
            self.invitations = self.invitations.saturating_add(1);
        }
        due
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        sooner(sooner(self.invite_at, self.silent_at()), self.link.poll_timeout())
    }
}
