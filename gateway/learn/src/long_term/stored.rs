//! The stored form of the long-term model. A training that is under way is done again from its order.

use fogline_core::RestoreError;
use fogline_core::snapshot::{Restored, require};
use serde::{Deserialize, Serialize};

use super::forest::FixedForest;
use super::trained::TrainedForests;
use super::training::TrainingOrder;
use super::validation::Validation;
use super::{
    HeldOutScore, KeptExamples, LongTermModel, MAX_CREDIT, Outage, PendingTraining, TaughtRange,
};
use crate::record::{Position, RecordShape};
use crate::stored::{CoreState, Count, List, Packed, Persistent, StoredRng, overwrite};
use crate::tree::{StoredExamples, StoredTreeNodes, TreeLimits};

#[derive(Serialize, Deserialize)]
pub struct StoredLongTerm<'a> {
    examples: StoredExamples<'a>,
    subjects: List<'a, u32>,
    slots: List<'a, u64>,
    weights: Packed<'a, f32>,
    aged_to_day: u64,
    trained: Option<StoredForests<'a>>,
    fallback: Option<StoredForests<'a>>,
    /// Its readings, and its first and last slot.
    outage: (Vec<usize>, u64, u64),
    pending: Option<StoredPendingTraining>,
    labels: Vec<[Count; 2]>,
    slot: u64,
    labelled_in_slot: u64,
    credit: i64,
    rng: StoredRng,
}

#[derive(Serialize, Deserialize)]
struct StoredPendingTraining {
    examples: usize,
    left_out: Vec<usize>,
    seed: u64,
    allowed_work: u32,
    is_on_credit: bool,
}

impl Persistent for LongTermModel {
    type Stored<'a> = StoredLongTerm<'a>;

    fn to_stored(&self) -> StoredLongTerm<'_> {
        let KeptExamples { buffer, positions, weights, aged_to_day, .. } = &self.examples;
        let pending =
            |PendingTraining { order, allowed_work, is_on_credit, .. }: &PendingTraining| {
                StoredPendingTraining {
                    examples: order.examples,
                    left_out: order.left_out.clone(),
                    seed: order.seed,
                    allowed_work: (*allowed_work).try_into().unwrap_or(u32::MAX),
                    is_on_credit: *is_on_credit,
                }
            };
        StoredLongTerm {
            examples: buffer.to_stored(),
            subjects: List::of(positions.iter().map(|it| it.subject)),
            slots: List::of(positions.iter().map(|it| it.slot)),
            weights: Packed::of(weights),
            aged_to_day: *aged_to_day,
            trained: self.trained.as_ref().map(StoredForests::of),
            fallback: self.fallback.as_ref().map(StoredForests::of),
            outage: (self.outage.readings.clone(), self.outage.first_slot, self.outage.last_slot),
            pending: self.pending.as_ref().map(pending),
            labels: self.labels.iter().map(|counts| counts.map(Count)).collect(),
            slot: self.slot,
            labelled_in_slot: self.labelled_in_slot,
            credit: self.credit,
            rng: self.rng.to_stored(),
        }
    }

    fn restore(&mut self, stored: StoredLongTerm<'_>) -> Restored {
        let KeptExamples { shape, capacity, buffer, positions, weights, aged_to_day } =
            &mut self.examples;
        buffer.restore(stored.examples)?;
        let places = stored.subjects.into_iter().zip(stored.slots);
        *positions = places.map(|(subject, slot)| Position { subject, slot }).collect();
        (*weights, *aged_to_day) = (stored.weights.into_vec(), stored.aged_to_day);
        self.trained = stored.trained.map(|it| it.restore(*shape)).transpose()?;
        self.fallback = stored.fallback.map(|it| it.restore(*shape)).transpose()?;
        let (readings, first_slot, last_slot) = stored.outage;
        self.outage = Outage { readings, first_slot, last_slot };
        self.pending = stored.pending.map(|it| PendingTraining {
            order: TrainingOrder { examples: it.examples, left_out: it.left_out, seed: it.seed },
            allowed_work: it.allowed_work as usize,
            is_on_credit: it.is_on_credit,
            training: None,
        });
        overwrite(&mut self.labels, stored.labels.into_iter().map(|counts| counts.map(|it| it.0)))?;
        (self.slot, self.labelled_in_slot) = (stored.slot, stored.labelled_in_slot);
        self.credit = stored.credit.clamp(-MAX_CREDIT, MAX_CREDIT);
        self.rng.restore(stored.rng)?;
        let orders = self.pending.iter().map(|pending| &pending.order);
        let mut readings = orders.clone().flat_map(|it| &it.left_out).chain(&self.outage.readings);
        require(
            [positions.len(), weights.len()] == [buffer.len(); 2]
                && buffer.len() <= KeptExamples::most(*capacity)
                && weights.iter().all(|weight| weight.is_normal() && *weight > 0.0)
                && self.labels.iter().all(|[all, seen]| all >= seen)
                && readings.all(|reading| *reading < shape.readings)
                && { orders }.all(|order| order.examples <= buffer.len()),
        )
    }
}

#[derive(Serialize, Deserialize)]
struct StoredForests<'a> {
    forests: Vec<StoredForest<'a>>,
    left_out: Vec<usize>,
    ranges: CoreState,
    importances: Packed<'a, f32>,
    change_rate: Option<f32>,
    sharpness: f32,
    /// Each class's stretches, precision and recall.
    scores: Vec<(u16, Option<f32>, Option<f32>)>,
}

#[derive(Serialize, Deserialize)]
struct StoredForest<'a> {
    weight: f32,
    roots: Packed<'a, u32>,
    nodes: StoredTreeNodes<'a>,
    shares: Packed<'a, u8>,
}

impl<'a> StoredForests<'a> {
    fn of(trained: &'a TrainedForests) -> Self {
        let Validation { weights, sharpness, scores } = &trained.validation;
        let forests = trained.forests.iter().zip(weights).map(|(forest, weight)| StoredForest {
            weight: *weight,
            roots: Packed::of(&forest.roots),
            nodes: StoredTreeNodes::of(&forest.nodes),
            shares: Packed::of(&forest.shares),
        });
        Self {
            forests: forests.collect(),
            left_out: trained.left_out.clone(),
            ranges: CoreState::of(&trained.ranges[..]),
            importances: Packed::of(&trained.importances),
            change_rate: trained.change_rate,
            sharpness: *sharpness,
            scores: scores
                .iter()
                .map(|it| (it.stretches as u16, it.precision, it.recall))
                .collect(),
        }
    }

    fn restore(self, shape: RecordShape) -> Result<TrainedForests, RestoreError> {
        let mut ranges = vec![TaughtRange::default(); shape.readings];
        self.ranges.restore_into(&mut ranges[..])?;
        let score = |(stretches, precision, recall): (u16, _, _)| HeldOutScore {
            stretches: stretches.into(),
            precision,
            recall,
        };
        let validation = Validation {
            weights: self.forests.iter().map(|forest| forest.weight).collect(),
            sharpness: self.sharpness,
            scores: self.scores.into_iter().map(score).collect(),
        };
        require(
            (self.importances.len(), validation.scores.len()) == (shape.readings, shape.classes)
                && self.left_out.iter().all(|reading| *reading < shape.readings),
        )?;
        Ok(TrainedForests {
            forests: self
                .forests
                .into_iter()
                .map(|it| it.restore(shape))
                .collect::<Result<_, _>>()?,
            left_out: self.left_out,
            ranges,
            importances: self.importances.into_vec(),
            change_rate: self.change_rate,
            validation,
        })
    }
}

impl StoredForest<'_> {
    fn restore(self, shape: RecordShape) -> Result<FixedForest, RestoreError> {
        let (roots, nodes) = (self.roots.into_vec(), self.nodes.into_nodes()?);
        let limits = TreeLimits::deep(shape.width(), shape.classes);
        let mut from_last = nodes.iter().rev().enumerate();
        require(
            from_last.all(|(after, node)| node.fits(limits, after, usize::MAX))
                && roots.iter().all(|root| (*root as usize) < nodes.len())
                && self.shares.len() == nodes.len() * shape.classes,
        )?;
        Ok(FixedForest { classes: shape.classes, roots, nodes, shares: self.shares.into_vec() })
    }
}
