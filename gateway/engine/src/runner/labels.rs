//! A label's way through the gateway, from whatever sent it to its task's engine and the journal.

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_core::wire::List;

use super::{Outputs, TaskRunner};
use crate::clock::Now;
use crate::devices::Rejection;
use crate::gateway::Gateway;
use crate::journal::LabelRow;
use crate::labels::{Action, Claim, Label, Outcome, Outcomes, ResolvedLabel};
use crate::task::{Notice, Output, Receipt, Step, TaskPlan};

/// Nobody books further ahead, so the time is probably in another unit.
const FURTHEST_AHEAD_US: u64 = 3_653 * 86_400 * SECOND_US;

impl Gateway {
    /// Takes what was published on a task's topic for labels. A receipt follows, whatever it was,
    /// unless labels come faster than is allowed or than they can be stored.
    pub fn handle_label(&mut self, now: Now, task: usize, payload: &[u8]) {
        self.handle_ticketed_label(now, task, payload, None);
    }

    /// The same, with a ticket for its receipt. Returns whether there will be one.
    pub fn handle_ticketed_label(
        &mut self,
        now: Now,
        task: usize,
        payload: &[u8],
        ticket: Option<u64>,
    ) -> bool {
        if !self.has_room_for_label(now, task) {
            let sender = format!("whoever labels {}", self.tasks[task].plan.name);
            self.reject(sender, Rejection::Flood);
            return false;
        }
        let task = &mut self.tasks[task];
        task.watch_clock(now, &mut self.outputs);
        let (row, mut receipt) = task.handle_label(now, payload, &mut self.outputs);
        receipt.ticket = ticket;
        match &mut self.journal {
            Some(journal) => journal.add_labels(task.unstored_labels.drain(..).chain(row), receipt),
            None => self.outputs.push_back(Output::Receipt(receipt.into())),
        }
        true
    }

    /// A replay's label, which needs no parsing, no receipt and no storing.
    pub fn handle_known_label(
        &mut self,
        now: Now,
        task: usize,
        sites: &[u16],
        key: Key,
        class: Class,
    ) -> Outcomes {
        let claim = Claim { action: Action::Label, class: Some(class), looks_ahead: false };
        let task = &mut self.tasks[task];
        task.watch_clock(now, &mut self.outputs);
        task.with_engine(now, &mut self.outputs, |engine, context| {
            engine.handle_label(sites, key..key.next(), claim, context)
        })
    }

    fn has_room_for_label(&mut self, now: Now, task: usize) -> bool {
        !self.tasks[task].labels_allowed.is_spent(now.instant)
            && self.journal.as_ref().is_none_or(|journal| journal.has_room_for_label())
    }
}

impl TaskPlan {
    /// An id says nothing of the time. Even a task with ids assumes by slots.
    pub(super) fn stored_key_us(&self, action: Action) -> u64 {
        if self.has_ids() && action != Action::Assume { 0 } else { self.key_us() }
    }
}

impl TaskRunner {
    /// Applies a label, and returns what to store of it and its receipt.
    fn handle_label(
        &mut self,
        now: Now,
        payload: &[u8],
        outputs: &mut Outputs,
    ) -> (Option<LabelRow>, Receipt) {
        let label = Label::parse(payload);
        let resolved = label.as_ref().map_err(String::clone).and_then(|it| self.resolve(now, it));
        let label = label.unwrap_or_default();
        match resolved {
            Ok(resolved) => {
                let outcomes = self.apply(now, &resolved, outputs);
                self.labels_allowed.pay(self.cost(now, &resolved, outcomes));
                let is_news = outcomes.summary() != Outcome::Duplicate;
                // These amend the history even of records that the engine has let go.
                let amends = matches!(resolved.claim.action, Action::Correct | Action::Withdraw);
                let receipt = Receipt::new(&self.plan, label, resolved.claim, outcomes);
                ((is_news || amends).then(|| self.row(now, resolved, outcomes)), receipt)
            }
            Err(cause) => {
                self.labels_allowed.pay(1);
                self.notice(outputs, Notice::InvalidLabel { cause: cause.clone() });
                (None, Receipt::invalid(&self.plan, label, cause))
            }
        }
    }

    fn resolve(&self, now: Now, label: &Label) -> Result<ResolvedLabel, String> {
        let resolved = label.resolve(&self.plan)?;
        let end_us = resolved.keys.end.0.saturating_mul(self.plan.key_us());
        let is_far = end_us > now.unix_us + FURTHEST_AHEAD_US && now.unix_us > FURTHEST_AHEAD_US;
        if resolved.claim.looks_ahead && is_far {
            return Err("`to` lies more than ten years ahead".to_owned());
        }
        Ok(resolved)
    }

    /// In records. A run of slots costs a peers task, or the future, no more than one slot does.
    pub(super) fn cost(
        &self,
        now: Now,
        ResolvedLabel { keys, .. }: &ResolvedLabel,
        outcomes: Outcomes,
    ) -> u64 {
        let past = (now.unix_us / self.plan.key_us()).saturating_sub(keys.start.0);
        if self.plan.peers().is_some() { 1 } else { outcomes.total().min(past).max(1) }
    }

    fn apply(
        &mut self,
        now: Now,
        ResolvedLabel { sites, keys, claim, .. }: &ResolvedLabel,
        outputs: &mut Outputs,
    ) -> Outcomes {
        let outcomes = self.with_engine(now, outputs, |engine, context| {
            engine.handle_label(sites, keys.clone(), *claim, context)
        });
        // An idle task must not wear the disk with assumptions about nothing.
        if claim.action != Action::Assume || outcomes.has_changes() {
            let (first_key, end_key) = (keys.start.0, keys.end.0);
            self.note(
                now,
                Step::Label { first_key, end_key, claim: *claim, sites: List::of(sites) },
            );
        }
        outcomes
    }

    fn row(&self, now: Now, resolved: ResolvedLabel, outcomes: Outcomes) -> LabelRow {
        let ResolvedLabel { names, keys, claim, .. } = resolved;
        LabelRow {
            task: self.plan.name.clone(),
            unix_us: now.unix_us,
            sites: names,
            keys,
            key_us: self.plan.stored_key_us(claim.action),
            action: claim.action,
            class: claim.class.map(|class| self.plan.classes().name(class).to_owned()),
            outcome: outcomes.summary(),
        }
    }

    /// Applies a label of the gateway's own, and has it stored if it has changed anything.
    pub(super) fn give(
        &mut self,
        now: Now,
        label: &ResolvedLabel,
        outputs: &mut Outputs,
    ) -> Outcomes {
        let outcomes = self.apply(now, label, outputs);
        if outcomes.has_changes() && self.steps.is_some() {
            let row = self.row(now, label.clone(), outcomes);
            if !self.unstored_labels.last_mut().is_some_and(|last| last.absorb(&row)) {
                self.unstored_labels.push(row);
            }
        }
        outcomes
    }

    /// A chain's keys are microseconds, which are too many to take one by one.
    fn assumption_step_us(&self) -> u64 {
        if self.plan.chain().is_some() { SECOND_US } else { self.plan.key_us() }
    }

    /// The Unix time at which there is more to assume.
    pub(super) fn assumptions_due_us(&self) -> Option<u64> {
        let last_us = self.assumed_to.0.saturating_sub(1) * self.plan.key_us();
        Some(last_us + self.assumption_step_us() + self.plan.labelling.unlabelled?.after_us)
    }

    /// Gives the task's `unlabelled` class to the records whose time is up.
    ///
    /// It changes no record that has a mark, so after a restart it can simply go over them all.
    pub(super) fn assume(&mut self, now: Now, outputs: &mut Outputs) {
        let Some(unlabelled) = self.plan.labelling.unlabelled else { return };
        let (key_us, step_us) = (self.plan.key_us(), self.assumption_step_us());
        let due_us = now.unix_us.saturating_sub(unlabelled.after_us);
        let due = Key((due_us - due_us % step_us) / key_us).next();
        let keys = std::mem::replace(&mut self.assumed_to, due)..due;
        if keys.is_empty() {
            return;
        }
        let sites = self.plan.addressees().into_iter().map(|(site, _)| site).collect();
        let class = Some(unlabelled.class);
        let claim = Claim { action: Action::Assume, class, looks_ahead: false };
        // No names stand for all, which a road of a thousand sites is glad of.
        self.give(now, &ResolvedLabel { sites, names: Vec::new(), keys, claim }, outputs);
    }
}
