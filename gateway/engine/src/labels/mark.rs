//! The rules by which a record's label is set, replaced and withdrawn.
//!
//! A record never teaches the same class twice. So however claims are repeated or reordered, none
//! of them trains more than once.

use fogline_core::learn::Class;
use fogline_core::stored;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::outcome::Outcome;

/// Tags are never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
#[cbor(index_only)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    #[default]
    #[n(0)]
    Label,
    /// Gives the task's class for what has stayed unlabelled. Any other claim overrides it.
    #[n(1)]
    Assume,
    #[n(2)]
    Correct,
    #[n(3)]
    Withdraw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Claim {
    #[n(0)]
    pub action: Action,
    /// Only a withdrawal may have none. One that has a class withdraws no other.
    #[n(1)]
    pub class: Option<Class>,
    /// Whether it waits for records that lie ahead, as an interval does. A key there is a mistake.
    #[n(2)]
    pub looks_ahead: bool,
}

impl Claim {
    /// Whether a restored claim is of a task with this many classes.
    pub fn fits(self, classes: usize) -> bool {
        self.class.map_or(self.action == Action::Withdraw, |class| class.index() < classes)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub(super) class: Option<Class>,
    pub(super) is_assumed: bool,
    /// The classes that the record has trained a model with.
    pub(super) taught: [Option<Class>; Self::MOST_TRAININGS],
}

// Packed records have it in this layout.
stored!(Mark { class, is_assumed, taught });

impl Mark {
    /// Room for an assumption, a label and a correction.
    pub const MOST_TRAININGS: usize = 3;

    /// The label that stands.
    pub fn class(self) -> Option<Class> {
        self.class
    }

    pub fn is_assumed(self) -> bool {
        self.is_assumed
    }

    pub fn is_blank(self) -> bool {
        self == Self::default()
    }

    pub fn has_taught(self) -> bool {
        self.taught[0].is_some()
    }

    /// Takes a claim about a record that cannot be learned yet.
    pub fn reserve(&mut self, claim: Claim) -> Outcome {
        match self.amend(claim) {
            Outcome::Learned => Outcome::Pending,
            outcome => outcome,
        }
    }

    /// Takes a claim about a record that may train a model this many times, and returns the
    /// class to train with now, if any.
    pub fn settle(&mut self, claim: Claim, most_trainings: usize) -> (Outcome, Option<Class>) {
        let outcome = self.amend(claim);
        let trained = self.take_untrained(most_trainings);
        match outcome {
            Outcome::Learned if !self.taught.contains(&self.class) => (Outcome::Corrected, None),
            outcome => (outcome, trained),
        }
    }

    /// The class that stands, unless the record has taught that, or all that it can.
    pub fn take_untrained(&mut self, most_trainings: usize) -> Option<Class> {
        let class = self.class.filter(|_| !self.taught.contains(&self.class))?;
        let free = self.taught.iter_mut().take(most_trainings).find(|trained| trained.is_none())?;
        Some(*free.insert(class))
    }

    fn amend(&mut self, Claim { action, class, .. }: Claim) -> Outcome {
        let given = self.class.filter(|_| !self.is_assumed);
        let was_withdrawn = self.class.is_none() && self.taught.contains(&class);
        let outcome = match action {
            Action::Assume if self.is_blank() => Outcome::Learned,
            Action::Assume => return Outcome::Duplicate,
            Action::Withdraw if self.class.is_none() => return Outcome::Duplicate,
            Action::Withdraw if class.is_some() && class != self.class => return Outcome::Conflict,
            Action::Withdraw => Outcome::Withdrawn,
            _ if given == class => return Outcome::Duplicate,
            // A stray copy must not bring back what was withdrawn.
            Action::Label if given.is_some() || was_withdrawn => return Outcome::Conflict,
            Action::Correct if given.is_some() || was_withdrawn => Outcome::Corrected,
            Action::Label | Action::Correct => Outcome::Learned,
        };
        self.class = class.filter(|_| action != Action::Withdraw);
        self.is_assumed = action == Action::Assume;
        outcome
    }

    /// Under another list of classes. The record of a class that is gone may be labelled anew.
    pub fn renumbered(self, renumber: impl Fn(Class) -> Option<Class>) -> Self {
        let class = self.class.and_then(&renumber);
        if class.is_none() && self.class.is_some() {
            return Self::default();
        }
        let mut kept = self.taught.into_iter().flatten().filter_map(renumber);
        Self { class, taught: std::array::from_fn(|_| kept.next()), ..self }
    }

    /// Whether a restored mark is of a task with this many classes.
    pub fn fits(self, classes: usize) -> bool {
        self.class.is_none_or(|class| class.index() < classes)
    }
}

#[cfg(any(test, feature = "testing"))]
impl Claim {
    pub fn of(action: Action, class: u8) -> Self {
        Self { action, class: Some(Class(class)), looks_ahead: true }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Action::*;
    use super::*;
    use crate::labels::outcome::Outcome::*;

    fn settled(most_trainings: usize, claims: &[(Action, u8)]) -> Vec<(Outcome, Option<u8>)> {
        let mut mark = Mark::default();
        let settle = |&(action, class): &_| mark.settle(Claim::of(action, class), most_trainings);
        claims.iter().map(settle).map(|(outcome, class)| (outcome, class.map(|it| it.0))).collect()
    }

    #[test]
    fn a_label_overrides_an_assumption_and_trains_if_that_is_news() {
        let claims = [(Assume, 0), (Label, 1), (Assume, 0), (Label, 0)];
        let expected =
            [(Learned, Some(0)), (Learned, Some(1)), (Duplicate, None), (Conflict, None)];
        assert_eq!(settled(3, &claims), expected);
        assert_eq!(settled(3, &[(Assume, 0), (Label, 0)])[1], (Learned, None));
        assert_eq!(settled(1, &claims)[1], (Corrected, None));
    }

    #[test]
    fn only_a_correction_brings_back_what_was_withdrawn() {
        let claims =
            [(Label, 1), (Withdraw, 0), (Withdraw, 1), (Label, 1), (Assume, 0), (Correct, 1)];
        let outcomes = [Conflict, Withdrawn, Conflict, Duplicate, Corrected];
        assert_eq!(settled(3, &claims)[1..], outcomes.map(|outcome| (outcome, None)));
    }

    proptest! {
        #[test]
        fn no_order_of_claims_teaches_a_class_twice(
            claims in prop::collection::vec((0..4_usize, 0..5_u8), 0..40)
        ) {
            let action = |(action, class)| ([Label, Assume, Correct, Withdraw][action], class);
            let claims: Vec<(Action, u8)> = claims.into_iter().map(action).collect();
            let mut trained: Vec<_> = settled(3, &claims).iter().filter_map(|it| it.1).collect();
            trained.sort_unstable();
            prop_assert!(trained.is_sorted_by(|a, b| a < b));
        }
    }
}
