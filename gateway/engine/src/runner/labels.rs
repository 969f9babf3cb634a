//! Applies labels to a task's engine, and has them stored.

use fogline_core::Key;
use fogline_core::time::SECOND_US;
use fogline_core::wire::List;

use super::{Outputs, TaskRunner};
use crate::batch::LabelRow;
use crate::clock::Now;
use crate::labels::{Action, Claim, Label, Outcome, Outcomes, ResolvedLabel, Targets};
use crate::task::{Notice, Receipt, Step};

/// Nobody books further ahead, so the time is probably in another unit.
const FURTHEST_AHEAD_US: u64 = 3_653 * 86_400 * SECOND_US;

impl TaskRunner {
    /// Applies a label, and returns what to store of it and its receipt.
    pub(crate) fn handle_label(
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
        let resolved = self.plan.resolve(label)?;
        let end_us = resolved.keys.end.0.saturating_mul(self.plan.shape.key_us);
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
        let past = (now.unix_us / self.plan.shape.key_us).saturating_sub(keys.start.0);
        if self.plan.shape.sites_decide { 1 } else { outcomes.total().min(past).max(1) }
    }

    fn apply(
        &mut self,
        now: Now,
        ResolvedLabel { targets, keys, claim }: &ResolvedLabel,
        outputs: &mut Outputs,
    ) -> Outcomes {
        let outcomes = self.with_engine(now, outputs, |engine, context| {
            engine.handle_label(&targets.numbers, keys.clone(), *claim, context)
        });
        // An idle task must not wear the disk with assumptions about nothing.
        if claim.action != Action::Assume || outcomes.has_changes() {
            let (first_key, end_key) = (keys.start.0, keys.end.0);
            self.note(
                now,
                Step::Label {
                    first_key,
                    end_key,
                    claim: *claim,
                    sites: List::of(&targets.numbers),
                },
            );
        }
        outcomes
    }

    fn row(&self, now: Now, resolved: ResolvedLabel, outcomes: Outcomes) -> LabelRow {
        let ResolvedLabel { targets, keys, claim } = resolved;
        LabelRow {
            task: self.plan.name.clone(),
            unix_us: now.unix_us,
            sites: targets.names,
            keys,
            key_us: self.plan.shape.stored_key_us(claim.action == Action::Assume),
            action: claim.action,
            class: claim.class.map(|class| self.plan.shape.classes.name(class).to_owned()),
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

    /// The Unix time at which there is more to assume.
    pub(super) fn assumptions_due_us(&self) -> Option<u64> {
        let last_us = self.assumed_to.0.saturating_sub(1) * self.plan.shape.key_us;
        Some(last_us + self.plan.shape.step_us() + self.plan.labelling.unlabelled?.after_us)
    }

    /// Gives the task's `unlabelled` class to the records whose time is up.
    ///
    /// It changes no record that has a mark, so after a restart it can simply go over them all.
    pub(super) fn assume(&mut self, now: Now, outputs: &mut Outputs) {
        let Some(unlabelled) = self.plan.labelling.unlabelled else { return };
        let (key_us, step_us) = (self.plan.shape.key_us, self.plan.shape.step_us());
        let due_us = now.unix_us.saturating_sub(unlabelled.after_us);
        let due = Key((due_us - due_us % step_us) / key_us).next();
        let keys = std::mem::replace(&mut self.assumed_to, due)..due;
        if keys.is_empty() {
            return;
        }

        let class = Some(unlabelled.class);
        let claim = Claim { action: Action::Assume, class, looks_ahead: false };
        // No names stand for all, which keeps the row small among a thousand sites.
        let targets = Targets { numbers: self.plan.shape.all_targets(), names: Vec::new() };
        self.give(now, &ResolvedLabel { targets, keys, claim }, outputs);
    }
}
