//! What a kind of task must do at run time.

use std::any::Any;
use std::ops::Range;

use fogline_core::snapshot::{Restored, require};
use fogline_core::{Instant, Key};
use fogline_host::models::Models;
use fogline_host::stages::{StageOrder, StageReport};

use super::context::Context;
use super::inspect::Inspect;
use super::stored::DynPersistent;
use crate::clock::Now;
use crate::devices::Rejection;
use crate::labels::{Claim, Outcomes};

/// The part of a task that depends on its kind. Its devices are its *members*, numbered from 0.
///
/// The same calls must always leave it in the same state, since that is how it is recovered.
/// One that [has payloads](crate::settings::TaskShape::has_payloads) is recovered from labels and its own entries.
pub trait TaskEngine: Any + Inspect + DynPersistent + Send {
    /// The gateway has been down for some time, and its clock may now show anything.
    fn handle_restart(&mut self);

    /// A member has a new session, and may have forgotten everything.
    fn handle_joined(&mut self, member: usize, context: &mut Context<'_>);

    /// A member's message about a record. One that is rejected must change nothing.
    fn handle_message(
        &mut self,
        member: usize,
        key: Key,
        message: &[u8],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection>;

    /// A claim about some records of some [targets](crate::labels::Targets). A plain task's labels have none.
    fn handle_label(
        &mut self,
        targets: &[u16],
        keys: Range<Key>,
        claim: Claim,
        context: &mut Context<'_>,
    ) -> Outcomes;

    /// The date was set. Without that, it would now be `before_us`.
    fn handle_clock_jump(&mut self, before_us: u64, context: &mut Context<'_>);

    /// Decides whatever can be decided by now. It must change nothing unless it uses the context.
    fn advance(&mut self, context: &mut Context<'_>);

    /// The Unix time at which to advance next, if nothing arrives.
    fn poll_timeout(&self, now: Now) -> Option<u64>;

    /// Over its whole life, and those of its predecessors.
    fn labels_learned(&self) -> u64;

    /// Applies again what it gave to [`Context::store_entry`].
    fn redo(&mut self, _: Key, _entry: &[u8]) -> Restored {
        require(false)
    }

    /// The next thing for one of the gateway's own stages to do.
    fn poll_order(&mut self, _: Instant, _: &Models) -> Option<(u8, StageOrder)> {
        None
    }

    fn handle_report(&mut self, _stage: u8, _: StageReport, _: &mut Context<'_>) {}
}

impl dyn TaskEngine {
    /// Itself, if it is of this type.
    pub fn downcast<T: TaskEngine>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}
