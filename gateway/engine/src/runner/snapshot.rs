//! Takes and opens a task's snapshots, and carries a task over to a changed deployment.
//!
//! A snapshot's body is four CBOR values: the task's definition, its kind's settings, its engine's
//! state and the runner's. It is restored under that definition and brought up to date. Only then
//! is it carried over to the task as it is defined now.

use std::borrow::Cow;
use std::sync::Arc;

use fogline_core::snapshot::{Format, copy_by_snapshot, require};
use fogline_core::wire::List;
use fogline_core::{Instant, Key, RestoreError};

use super::{Outputs, TaskRunner};
use crate::batch::LabelRow;
use crate::clock::Now;
use crate::kinds::KINDS;
use crate::labels::{Action, Claim, Outcome, TeachingPeriod};
use crate::migration;
use crate::task::{BodyReader, Context, DynPersistent, Notice, Step, Steps, TaskPlan};

const TASK: Format = Format { name: "task", version: 2 };
/// No clock shows this. Further on, deadlines saturate, and every slot would be due for ever.
const END_OF_TIME_US: u64 = 1 << 62;
/// Allocators take this much straight from the system, so it costs only what is written, and is
/// given back afterwards. A buffer that grew by doubling would leave its own size behind in the heap.
const SNAPSHOT_ROOM_BYTES: usize = 33 << 20;

/// A task as it was stored.
pub struct RecoveredTask(pub(crate) TaskRunner);

impl RecoveredTask {
    pub fn open(snapshot: &[u8]) -> Result<Self, RestoreError> {
        let body = match TASK.open_body(snapshot) {
            Err(RestoreError::Version(1)) => Cow::Owned(migration::from_version_1(snapshot)?),
            body => Cow::Borrowed(body?),
        };
        let mut body = BodyReader::new(&body);
        let mut task = TaskRunner::new(Arc::new(TaskPlan::read_from(&mut body, KINDS)?), 0, &[], 0);
        task.engine.read_from(&mut body)?;
        task.read_from(&mut body)?;
        body.finish().map(|()| Self(task))
    }

    /// Applies steps that were stored after the snapshot. What they decide was published at the time.
    pub fn redo(&mut self, sealed: &[u8]) -> Result<(), RestoreError> {
        Steps::open(sealed)?.into_iter().try_for_each(|(unix_us, step)| self.apply(unix_us, step))
    }

    /// Applies a stored label. One that has been learned already changes nothing.
    pub fn relabel(&mut self, row: &LabelRow) {
        let plan = &self.0.plan;
        let number = |name: &String| plan.settings.target_named(name, &plan.shape);
        let sites: Vec<u16> = match row.sites[..] {
            [] => plan.shape.all_targets(),
            _ => row.sites.iter().filter_map(number).collect(),
        };
        let class = row.class.as_ref().map(|class| plan.shape.classes.find(class));
        if class == Some(None)
            || row.key_us != plan.shape.stored_key_us(row.action == Action::Assume)
        {
            return;
        }
        let looks_ahead = row.outcome != Outcome::Unknown;
        let claim = Claim { action: row.action, class: class.flatten(), looks_ahead };
        let (first_key, end_key, sites) = (row.keys.start.0, row.keys.end.0, List::of(&sites));
        let _ = self.apply(row.unix_us, Step::Label { first_key, end_key, claim, sites });
    }

    fn apply(&mut self, unix_us: u64, step: Step<'_>) -> Result<(), RestoreError> {
        let before_us = if let Step::ClockJump { before_us, .. } = step { before_us } else { 0 };
        require(unix_us.max(before_us) < END_OF_TIME_US)?;
        let TaskRunner { plan, engine, members, alarms, teaching_period, .. } = &mut self.0;
        let absent: Vec<u16> = match step {
            Step::Advance { absent } | Step::ClockJump { absent, .. } => absent.iter().collect(),
            _ => Vec::new(),
        };
        let count = members.len();
        let member = |member: u16| require(usize::from(member) < count).map(|()| member.into());
        let mut outputs = Outputs::new();
        let context = &mut Context::new(
            Now { instant: Instant::default(), unix_us },
            0,
            members,
            &mut outputs,
        );
        context.recorded_absences = Some(&absent);
        match step {
            Step::Restart => engine.handle_restart(),
            Step::Joined(joined) => engine.handle_joined(member(joined)?, context),
            Step::Message { member: sender, key, message } => {
                _ = engine.handle_message(member(sender)?, Key(key), message, context)
            }
            Step::Label { first_key, end_key, claim, sites } => {
                require(first_key <= end_key && claim.fits(plan.shape.classes.len()))?;
                engine.handle_label(
                    &Vec::from_iter(sites.iter()),
                    Key(first_key)..Key(end_key),
                    claim,
                    context,
                );
            }
            Step::ClockJump { before_us, .. } => engine.handle_clock_jump(before_us, context),
            Step::Advance { .. } => engine.advance(context),
            Step::TeachingBegan { teacher } => {
                *teaching_period = TeachingPeriod { teacher: teacher.to_owned(), since_us: unix_us }
            }
            Step::Entry { key, entry } => engine.redo(Key(key), entry)?,
            Step::Alarm { by, opened, class } => alarms.redo(by, class, Key(opened)),
        }
        Ok(())
    }
}

impl TaskRunner {
    /// Links with payloads hold only jobs, whose pictures must not reach the disk.
    pub(super) fn stored_links(&self) -> usize {
        if self.plan.shape.has_payloads { 0 } else { self.members.len() }
    }

    pub fn snapshot(&self) -> Vec<u8> {
        let capacity = SNAPSHOT_ROOM_BYTES.max(self.lag.snapshot_bytes / 4 * 5);
        let mut state = TASK.seal_body(capacity, |body| {
            self.plan.write_to(body);
            self.engine.write_to(body);
            self.write_to(body);
        });
        state.shrink_to_fit();
        state
    }

    /// Takes over from an earlier task of the same name, and returns whether it is defined the same.
    pub fn take_over_from(&mut self, old: Self, seed: u64, outputs: &mut Outputs) -> bool {
        self.teaching_period = old.teaching_period;
        self.alarms = old.alarms.carried_over();
        self.head_starts = old.head_starts.carried_over(&old.plan, &self.plan);
        if self.plan.is_defined_like(&old.plan) {
            if self.plan.labelling.log == old.plan.labelling.log {
                self.log_schedule = old.log_schedule;
            }
            self.members.adopt(old.members);
            (self.engine, self.offset_us, self.monitor) = (old.engine, old.offset_us, old.monitor);
            return true;
        }
        let (engine, resets) = self.plan.engine_after(&old.plan, old.engine.as_ref(), seed);
        self.engine = engine;
        self.engine.handle_restart();
        for (member, role) in self.plan.roles.iter().enumerate().take(self.stored_links()) {
            // What a device is still owed means the same only under the same role.
            if let Some(before) = old.plan.roles.iter().position(|old| old.asks_the_same_as(role)) {
                let _ = copy_by_snapshot(
                    &old.members.get(before).link,
                    &mut self.members.touch(member).link,
                );
            }
        }
        self.notice(outputs, Notice::Redefined { resets });
        false
    }
}

#[cfg(any(test, feature = "testing"))]
impl TaskRunner {
    pub fn engine_state(&self) -> Vec<u8> {
        TASK.seal_body(0, |body| self.engine.write_to(body))
    }
}

#[cfg(any(test, feature = "testing"))]
impl RecoveredTask {
    pub fn engine_state(&self) -> Vec<u8> {
        self.0.engine_state()
    }

    pub fn snapshot(&self) -> Vec<u8> {
        self.0.snapshot()
    }
}

/// How far a task's last snapshot is behind.
#[derive(Clone, Copy, Debug)]
pub struct SnapshotLag {
    pub is_break: bool,
    pub snapshot_bytes: usize,
    pub record_bytes: usize,
    pub since: Instant,
}

impl SnapshotLag {
    pub const BREAK: Self =
        Self { is_break: true, snapshot_bytes: 0, record_bytes: 0, since: Instant::from_micros(0) };
}
