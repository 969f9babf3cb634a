//! The score of a fusion task's replay, over all its rooms and for each.

use std::collections::VecDeque;
use std::sync::Arc;

use fogline_core::Key;
use fogline_core::learn::{Class, Vote};
use fogline_engine::deployment::Deployment;
use fogline_engine::labels::Outcomes;
use fogline_engine::scores::{Guesses, Scoreboard};
use fogline_engine::task::{Decision, TaskPlan};

use super::player::Player;
use super::report::{Report, SubjectScores};
use super::{ReplayOptions, ScoredDecision};
use crate::sim::World;

pub(super) struct Evaluator {
    deployment: Arc<Deployment>,
    options: ReplayOptions,
    overall: Scoreboard,
    rooms: Vec<Scoreboard>,
    pub labels: Outcomes,
    pub verdicts: VecDeque<ScoredDecision>,
}

impl Evaluator {
    pub fn new(deployment: &Arc<Deployment>, options: ReplayOptions) -> Self {
        let plan = &deployment.tasks[0];
        let mut overall = Scoreboard::new(plan.classes());
        if plan.horizon_slots() > 0 {
            overall.forgo_hindsight();
        }
        Self {
            deployment: Arc::clone(deployment),
            options,
            rooms: vec![overall.clone(); plan.deciders().len()],
            overall,
            labels: Outcomes::default(),
            verdicts: VecDeque::new(),
        }
    }

    fn plan(&self) -> &TaskPlan {
        &self.deployment.tasks[0]
    }

    pub fn room_of(&self, decision: &Decision) -> usize {
        let fleet = self.plan().fleet().zip(decision.by.as_ref());
        fleet.and_then(|(fleet, by)| fleet.room(&by.name).ok()).unwrap_or(0)
    }

    pub fn guesses(&self, room: usize) -> Guesses {
        self.rooms[room].guesses()
    }

    pub fn score(
        &mut self,
        row: u64,
        room: usize,
        vote: Option<Vote>,
        label: Class,
        naive: Guesses,
    ) {
        if row >= self.options.skip {
            self.overall.score_beside(vote, label, naive);
            self.rooms[room].score_beside(vote, label, naive);
        }
    }

    /// Shows a label to the naive guessers.
    pub fn reveal(&mut self, room: usize, class: Class) {
        self.rooms[room].reveal(Some(class));
    }

    pub fn send_label(&mut self, room: usize, key: Key, class: Class, world: &mut World) {
        if self.options.reveals(class) {
            let by = self.plan().fleet().map(|_| room as u16);
            self.labels +=
                world.gateway.handle_known_label(world.now, 0, by.as_slice(), key, class);
        }
    }

    pub fn report(&self, player: &Player) -> Report {
        let (plan, classes) = (self.plan(), self.plan().classes());
        let rooms = plan.fleet().into_iter().flat_map(|fleet| &fleet.rooms).zip(&self.rooms);
        let each = rooms
            .map(|(by, board)| SubjectScores { by: by.clone(), scores: board.scores(classes) });
        Report { each: each.collect(), ..player.report(self.overall.scores(classes), self.labels) }
    }
}
