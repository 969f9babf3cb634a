//! Labels every slot, repeats itself until it has a receipt, and makes mistakes that it later mends.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use fogline_core::Key;
use fogline_engine::labels::Outcome;
use fogline_engine::task::Receipt;
use serde_json::{Value, json};

use super::scenario::Scenario;

/// How far a mistake has come. Each step is sent until it has a receipt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mistake {
    Making,
    Standing,
    Withdrawing,
    Correcting,
}

#[derive(Default)]
pub(super) struct Labeller {
    /// Every slot that a label has been sent for.
    pub labelled: BTreeSet<Key>,
    /// Labels that have had no receipt.
    pub unanswered: BTreeSet<Key>,
    /// Those with a receipt that says that the label is kept.
    pub acknowledged: BTreeSet<Key>,
    pub learned: BTreeSet<Key>,
    /// Those that have been withdrawn, and not given again.
    pub withdrawn: BTreeSet<Key>,
    mistakes: BTreeMap<Key, Mistake>,
    /// Each errs only once, so that a late receipt cannot be taken for that of a later step.
    erred: BTreeSet<Key>,
}

impl Labeller {
    pub fn add_slot(&mut self, key: Key) {
        if !self.labelled.contains(&key) {
            self.unanswered.insert(key);
        }
    }

    /// Gives some of the labelled slots the wrong class, starting with the last or an earlier one.
    pub fn make_mistake(&mut self, rng: &mut Rng) {
        let skipped = if rng.bool() { 0 } else { rng.usize(..=self.acknowledged.len()) };
        let keys = self.acknowledged.iter().rev().skip(skipped).take(rng.usize(1..6));
        self.mistakes
            .extend(keys.filter(|key| self.erred.insert(**key)).map(|key| (*key, Mistake::Making)));
    }

    pub fn has_mistakes(&self) -> bool {
        !self.mistakes.is_empty()
    }

    /// What it sends in one tick.
    pub fn due_labels(&mut self, scenario: &Scenario, rng: &mut Rng) -> Vec<Value> {
        let repeat = self.acknowledged.iter().nth(rng.usize(..4 * self.acknowledged.len() + 1));
        let repeat = repeat.filter(|key| !self.mistakes.contains_key(key));
        let keys = Vec::from_iter(
            self.unanswered.iter().filter(|_| rng.u8(..3) == 0).chain(repeat).copied(),
        );
        self.labelled.extend(&keys);
        let mut labels = Vec::from_iter(keys.into_iter().map(|key| scenario.label(key)));
        for (&key, mistake) in &mut self.mistakes {
            if *mistake == Mistake::Standing && rng.u8(..20) == 0 {
                *mistake = if rng.bool() { Mistake::Withdrawing } else { Mistake::Correcting };
            }
            let (action, class) = match mistake {
                Mistake::Standing => continue,
                Mistake::Making => ("correct", scenario.wrong_class(key)),
                Mistake::Withdrawing => ("withdraw", scenario.wrong_class(key)),
                Mistake::Correcting => ("correct", scenario.true_class(key)),
            };
            let mut label = scenario.label(key);
            (label["action"], label["class"]) = (json!(action), json!(class));
            label["id"] = json!(format!("{mistake:?}"));
            labels.push(label);
        }
        labels
    }

    pub fn handle_receipt(&mut self, receipt: &Receipt, rng: &mut Rng) {
        let (fields, outcome) = (json!(receipt), receipt.records.summary());
        let key = Key(fields["key"].as_u64().unwrap());
        // The gateway's clock is behind, or an edit has removed the class for now.
        if matches!(outcome, Outcome::Refused)
            || fields["error"].as_str().is_some_and(|it| it.contains("classes"))
        {
            return;
        }
        if let Some(step) = fields["id"].as_str() {
            return self.handle_step(key, step, rng);
        }
        self.unanswered.remove(&key);
        let was_acknowledged = match outcome {
            Outcome::Learned | Outcome::Pending | Outcome::Duplicate => {
                !self.acknowledged.insert(key)
            }
            _ => self.acknowledged.contains(&key),
        };
        assert!(
            !was_acknowledged || outcome == Outcome::Duplicate,
            "the label of {key:?} was acknowledged, and is now {outcome:?}"
        );
        self.learned.extend((outcome == Outcome::Learned).then_some(key));
    }

    fn handle_step(&mut self, key: Key, step: &str, rng: &mut Rng) {
        let Some(mistake) = self.mistakes.get_mut(&key).filter(|it| format!("{it:?}") == step)
        else {
            return;
        };
        self.learned.remove(&key);
        if *mistake == Mistake::Making {
            *mistake = Mistake::Standing;
        } else if self.mistakes.remove(&key) == Some(Mistake::Withdrawing) {
            self.acknowledged.remove(&key);
            if rng.bool() { &mut self.unanswered } else { &mut self.withdrawn }.insert(key);
        }
    }
}
