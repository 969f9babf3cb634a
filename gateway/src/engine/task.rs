//! One task at work: the sessions with its members, around the engine of its kind.

use std::collections::VecDeque;
use std::sync::Arc;

use fogline_agent::internal::quoted;
use fogline_core::internal::{
    Abilities, Delivery, Envelope, Role, Schedule, Unreadable, Upkeep, decode, sooner,
};
use fogline_core::{Capacity, Instant, Key, Refusal};

use super::label::{Label, Receipt};
use super::member::{Member, Presence};
use super::roster::Roster;
use super::{Context, Notice, Now, Output, Rejection, Stopwatch, TaskEngine};
use crate::deployment::{Deployment, Kind, TaskPlan};
use crate::fusion;

/// A device is given up on after this many.
pub(crate) const MISSED_HEARTBEATS: u64 = 3;

pub(super) struct Task {
    deployment: Arc<Deployment>,
    place: usize,
    pub engine: Box<dyn TaskEngine>,
    pub roster: Roster,
    pub stopwatch: Option<Stopwatch>,
    /// The offset of the date that the members were last told.
    offset_us: Option<u64>,
}

/// Where a task's outputs go.
pub(super) type Outputs = VecDeque<Output>;

impl Task {
    pub fn new(deployment: &Arc<Deployment>, place: usize, seed: u64) -> Self {
        let plan = &deployment.tasks[place];
        let Schedule { period_us, wait_us, heartbeat_slots, .. } = plan.schedule;
        let patience_us = MISSED_HEARTBEATS * u64::from(heartbeat_slots) * period_us + wait_us;
        let (engine, spool_bytes) = match &plan.kind {
            Kind::Fusion(settings) => {
                (fusion::engine(settings, plan.schedule, seed), settings.spool_bytes())
            }
        };
        let devices = plan.roles.iter().filter_map(|role| deployment.device(&role.device));
        let roster = Roster::new(
            devices.map(|device| Member::new(device, spool_bytes, patience_us)).collect(),
        );
        Self {
            deployment: Arc::clone(deployment),
            place,
            engine,
            roster,
            stopwatch: None,
            offset_us: None,
        }
    }

    pub fn plan(&self) -> &TaskPlan {
        &self.deployment.tasks[self.place]
    }

    fn with_engine<T>(
        &mut self,
        now: Now,
        outputs: &mut Outputs,
        act: impl FnOnce(&mut dyn TaskEngine, &mut Context<'_>) -> T,
    ) -> T {
        let mut context = Context {
            now,
            stopwatch: self.stopwatch,
            task: self.place,
            roster: &mut self.roster,
            outputs,
        };
        act(self.engine.as_mut(), &mut context)
    }

    fn notice(&self, outputs: &mut Outputs, notice: Notice) {
        outputs.push_back(Output::Notice { task: Some(self.place), notice });
    }

    fn name_of(&self, member: usize) -> String {
        self.plan().roles[member].device.clone()
    }

    /// Notices a step of the date that would put the members in the wrong slot.
    pub fn watch_clock(&mut self, now: Now, outputs: &mut Outputs) {
        let by_us = now
            .offset_us()
            .wrapping_sub(*self.offset_us.get_or_insert(now.offset_us()))
            .cast_signed();
        let Schedule { period_us, wait_us, .. } = self.plan().schedule;
        if by_us.unsigned_abs() > period_us.min(wait_us) / 2 {
            self.offset_us = Some(now.offset_us());
            self.notice(outputs, Notice::ClockJump { by_us });
            self.with_engine(now, outputs, |engine, context| {
                engine.handle_clock_jump(now.unix_us.saturating_sub_signed(by_us), context)
            });
            self.roster.dismiss_all(Some(now.instant));
        }
    }

    /// Opens a member's session. It is told its role even if that cannot fit, so that it can say so too.
    pub fn welcome(
        &mut self,
        now: Now,
        member: usize,
        epoch: u16,
        capacity: Capacity,
        abilities: Abilities,
        outputs: &mut Outputs,
    ) {
        let fit = match decode::<Role<'_>>(&self.plan().roles[member].encoded) {
            Ok(role) if abilities.cover(role.abilities()) => {
                role.fit(capacity, capacity.memory_bytes)
            }
            _ => Err(Refusal::Unsupported),
        };
        if let Err(refusal) = fit {
            return self.handle_decline(member, refusal, outputs);
        }
        self.with_engine(now, outputs, |engine, context| engine.handle_joined(member, context));
        self.roster.touch(member).welcome(now.instant, epoch, capacity);
    }

    pub fn handle_decline(&mut self, member: usize, refusal: Refusal, outputs: &mut Outputs) {
        if self.roster.get(member).presence() == Presence::Declined {
            return;
        }
        self.roster.touch(member).decline();
        let lacking = match (refusal, decode::<Role<'_>>(&self.plan().roles[member].encoded)) {
            (Refusal::NoSuchSensor { feature, .. }, Ok(role)) => {
                role.features().nth(feature as usize)
            }
            _ => None,
        };
        let cause = lacking.map_or_else(
            || refusal.to_string(),
            |feature| format!("it has no sensor for {}", quoted(feature)),
        );
        self.notice(outputs, Notice::Declined { device: self.name_of(member), cause });
    }

    pub fn handle_goodbye(&mut self, now: Now, member: usize, outputs: &mut Outputs) {
        if self.roster.get(member).is_expected() {
            self.notice(outputs, Notice::Left { device: self.name_of(member) });
        }
        // The will of a broken connection can arrive after the hello of the next.
        self.roster.touch(member).dismiss(Some(now.instant));
    }

    /// Returns why each message that was not used was not.
    pub fn handle_envelope(
        &mut self,
        now: Now,
        member: usize,
        envelope: &Envelope<'_>,
        outputs: &mut Outputs,
    ) -> Vec<Rejection> {
        let sender = self.roster.touch(member);
        let presence = sender.presence();
        let Some(messages) = sender.link.handle_envelope(now.instant, envelope) else {
            // Otherwise it was merely overtaken by the start of a newer session.
            if matches!(presence, Presence::Absent | Presence::Silent) {
                sender.invite_soon(now.instant);
            }
            return vec![Rejection::Stale];
        };
        sender.handle_heard(now.instant);
        if presence != Presence::Present {
            self.notice(outputs, Notice::Joined { device: self.name_of(member) });
        }
        let rejections: Vec<_> = messages
            .filter_map(|(key, message)| {
                self.handle_message(now, member, key, message, outputs).err()
            })
            .collect();
        if rejections.contains(&Rejection::Future) {
            self.roster.touch(member).invite_soon(now.instant);
        }
        rejections
    }

    fn handle_message(
        &mut self,
        now: Now,
        member: usize,
        key: Key,
        message: &[u8],
        outputs: &mut Outputs,
    ) -> Result<(), Rejection> {
        match decode(message) {
            Ok(Upkeep::Heartbeat { ledger, asked_at }) => {
                let sender = self.roster.touch(member);
                sender.ledger = ledger;
                if let Some(asked_at) = asked_at {
                    sender.link.send(
                        now.instant,
                        Delivery::Latest,
                        key,
                        &Upkeep::Time { asked_at, unix_us: now.unix_us },
                    );
                }
                Ok(())
            }
            Err(Unreadable::UnknownTag) => self.with_engine(now, outputs, |engine, context| {
                engine.handle_message(member, key, message, context)
            }),
            Ok(Upkeep::Time { .. }) | Err(Unreadable::Malformed) => Err(Rejection::Malformed),
        }
    }

    pub fn handle_label(&mut self, now: Now, payload: &[u8], outputs: &mut Outputs) {
        let label = Label::parse(payload);
        let resolved =
            label.as_ref().map_err(String::clone).and_then(|label| label.resolve(self.plan()));
        let applied = resolved.map(|(keys, class)| {
            self.with_engine(now, outputs, |engine, context| {
                engine.handle_label(keys, class, context)
            })
        });
        if let Err(cause) = &applied {
            self.notice(outputs, Notice::InvalidLabel { cause: cause.clone() });
        }
        outputs.push_back(Output::Receipt {
            task: self.place,
            receipt: Receipt::new(label.unwrap_or_default(), applied),
        });
    }

    pub fn advance(&mut self, now: Now, outputs: &mut Outputs) {
        for member in self.roster.handle_timeout(now.instant) {
            self.notice(outputs, Notice::Silent { device: self.name_of(member) });
        }
        self.with_engine(now, outputs, |engine, context| engine.advance(context));
    }

    pub fn poll_timeout(&self, now: Now) -> Option<Instant> {
        sooner(
            self.roster.poll_timeout(),
            self.engine.poll_timeout(now.unix_us).map(|unix_us| now.instant_at(unix_us)),
        )
    }
}
