//! What a state machine asks of a stage, and what comes back.
//!
//! Stages block, so no machine runs one. Its driver carries the orders to a [`Bench`]: on a thread
//! when live, and at once in a replay, which then holds the report back for the service time.

use std::sync::Arc;

use fogline_core::internal::chain::{Fault, Scored, StageRole};
use fogline_core::{Channel, Key};

use super::Programs;
use super::{Stage, Work};
use crate::models::Models;

/// One stage of one task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Post {
    /// The task.
    pub channel: Channel,
    /// The stage's place in its chain.
    pub stage: u8,
}

/// See the module's description.
#[derive(Clone, Debug)]
pub enum Order {
    /// Replaces whatever was at the post.
    SetUp {
        /// The stage.
        role: StageRole,
        /// The task's sources.
        source_names: Arc<[String]>,
        /// At least those that it names.
        models: Models,
    },
    /// Scores an item.
    Score(Key, Work),
}

/// Every [`Order`] gets one.
#[derive(Clone, Debug)]
pub enum Report {
    /// Why the stage cannot run, if it cannot.
    Fitness(Option<String>),
    /// What it made of an item.
    Scored {
        /// The item's source.
        source: u16,
        /// The item.
        key: Key,
        /// The score, or why there is none.
        outcome: Result<Scored, Fault>,
    },
}

/// Where one post's orders are carried out.
#[derive(Default)]
pub struct Bench(Option<Stage>);

impl Bench {
    /// Blocks for as long as the stage takes.
    pub fn carry_out(&mut self, order: Order, programs: &Programs) -> Report {
        match order {
            Order::SetUp { role, source_names, models } => {
                self.0 = None;
                let built = Stage::new(&role, &source_names, &models, programs);
                Report::Fitness(built.map(|stage| self.0 = Some(stage)).err().map(Fault::brief))
            }
            Order::Score(key, work) => {
                let stage = self.0.as_mut().ok_or_else(|| Fault::of_worker("it is not set up"));
                let outcome = stage.and_then(|stage| stage.score(&work));
                Report::Scored { source: work.source, key, outcome }
            }
        }
    }
}
