//! Holds a replay's labels back until they are due, and scores its decisions.

use std::collections::VecDeque;
use std::sync::Arc;

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_engine::labels::Outcomes;
use fogline_engine::scores::{Baselines, Prediction, Scoreboard};
use fogline_engine::settings::TaskShape;
use fogline_engine::task::Decision;

use super::ReplayOptions;
use crate::sim::World;

/// A row, and what was made of it.
#[derive(Clone, Debug)]
pub(crate) struct ScoredDecision {
    pub row: u64,
    pub decision: Decision,
    pub label: Option<Class>,
}

/// A label that is not revealed yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct HeldLabel {
    /// The row that it stood in.
    pub row: u64,
    pub key: Key,
    pub class: Class,
    /// The subject whose baselines learn of it. `None` if it is about only a part of one.
    pub subject: Option<usize>,
    pub recipients: Recipients,
}

/// Whom the gateway is told that a label is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Recipients {
    /// It is not sent.
    Nobody,
    Target(u16),
    All,
}

pub(crate) struct Evaluator {
    shape: Arc<TaskShape>,
    all_targets: Vec<u16>,
    options: ReplayOptions,
    pub overall: Scoreboard,
    /// Empty unless the report has each subject's scores.
    pub(super) by_subject: Vec<Scoreboard>,
    /// By subject.
    baselines: Vec<Baselines>,
    held: VecDeque<HeldLabel>,
    /// What became of the labels that were revealed.
    pub(super) outcomes: Outcomes,
    pub(super) scored: VecDeque<ScoredDecision>,
}

impl Evaluator {
    pub(super) fn new(shape: &Arc<TaskShape>, options: ReplayOptions) -> Self {
        Self {
            all_targets: shape.all_targets(),
            options,
            // A forecast is compared with what was known when it was made.
            overall: Scoreboard::new(shape.horizon_slots == 0),
            by_subject: Vec::new(),
            baselines: vec![Baselines::default(); shape.subjects.len()],
            held: VecDeque::new(),
            outcomes: Outcomes::default(),
            scored: VecDeque::new(),
            shape: Arc::clone(shape),
        }
    }

    /// Before the first row.
    pub(super) fn score_each_subject(&mut self) {
        self.by_subject = vec![self.overall.clone(); self.baselines.len()];
    }

    /// What the baselines say of a subject's next record, from the labels revealed so far.
    pub(super) fn guesses(&self, subject: usize) -> Prediction {
        self.baselines[subject].guess()
    }

    /// Takes a row's decision, with the `guesses` that were made beside it.
    pub(super) fn score(
        &mut self,
        row: u64,
        decision: Decision,
        label: Option<Class>,
        guesses: Prediction,
    ) {
        if let Some(label) = label.filter(|_| row >= self.options.skip) {
            let boards =
                [&mut self.overall].into_iter().chain(self.by_subject.get_mut(decision.subject));
            boards.for_each(|board| board.add_vote(decision.vote, guesses, label));
        }
        self.scored.push_back(ScoredDecision { row, decision, label });
    }

    /// A subject's label as it would be sent. Nobody reports the class that the gateway assumes.
    pub(super) fn label_of(&self, subject: usize, row: u64, key: Key, class: Class) -> HeldLabel {
        let recipients = match &self.shape {
            _ if self.options.unreported == Some(class) => Recipients::Nobody,
            shape if shape.is_plain => Recipients::All,
            shape => Recipients::Target(shape.subjects[subject].target),
        };
        HeldLabel { row, key, class, subject: Some(subject), recipients }
    }

    /// Labels are held in the order of their rows.
    pub(super) fn hold(&mut self, label: HeldLabel) {
        self.held.push_back(label);
    }

    /// Takes the next label that is due once `row` has been played, unless `may_go` keeps it.
    pub(super) fn poll_due(
        &mut self,
        row: u64,
        may_go: impl FnOnce() -> bool,
    ) -> Option<HeldLabel> {
        self.held.pop_front_if(|oldest| row - oldest.row >= self.options.label_delay && may_go())
    }

    pub(super) fn reveal(
        &mut self,
        HeldLabel { key, class, subject, recipients, .. }: HeldLabel,
        world: &mut World,
    ) {
        if let Some(subject) = subject {
            self.baselines[subject].handle_label(class);
        }
        let targets = match &recipients {
            Recipients::Nobody => return,
            Recipients::Target(target) => std::slice::from_ref(target),
            Recipients::All => &self.all_targets,
        };
        self.outcomes += world.gateway.handle_known_label(world.now, 0, targets, key, class);
    }

    /// Reveals every label that is due once `row` has been played.
    pub(super) fn reveal_due(&mut self, row: u64, world: &mut World) {
        while let Some(label) = self.poll_due(row, || true) {
            self.reveal(label, world);
        }
    }
}
