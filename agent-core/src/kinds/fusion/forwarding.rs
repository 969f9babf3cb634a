//! The primary site of `hdsm` and `podsm`.

use super::classifier::LocalClassifier;
use super::message::Up;
use super::role::FusionSiteRole;
use crate::delivery::Delivery;
use crate::learn::{Class, ConfidenceWindow, Gate, GateForm, Reading, Vote};
use crate::site::Slot;
use crate::storage::Storage;
use crate::time::Key;
use crate::wire::Floats;

/// The longest message in either direction: a route with its gate.
pub(super) fn longest_message_bytes(features: usize) -> usize {
    19 + features * Gate::MOMENTS_PER_FEATURE * size_of::<f32>()
}

/// Votes on every record, and forwards its fragment when the vote is among its least confident.
pub(super) struct ForwardingSite<S: Storage> {
    pub classifier: LocalClassifier<S>,
    pub confidences: ConfidenceWindow<S>,
    cut: f32,
    /// Under `podsm`, once the gateway has fed a gate back.
    gate: Option<(GateForm, f32)>,
    gate_moments: S::Slice<f32>,
}

// The route is not stored, because the gateway repeats it at the start of every session.
crate::stored!(ForwardingSite<S: Storage> { classifier, confidences });

impl<S: Storage> ForwardingSite<S> {
    pub fn new(storage: &mut S, role: &FusionSiteRole<'_>, classes: usize) -> Self {
        Self {
            classifier: LocalClassifier::new(storage, role, classes),
            confidences: ConfidenceWindow::new(storage),
            cut: 0.0,
            gate: None,
            gate_moments: storage.take(role.width(classes) * Gate::MOMENTS_PER_FEATURE),
        }
    }

    pub fn sense(&mut self, seat: u8, readings: &[Reading], slot: &mut Slot<'_, S>) {
        let vote = self.classifier.vote(readings);
        slot.decided = slot.decided.max(vote.map(|vote| vote.class));
        let unsure = self.confidences.rank(Vote::confidence_of(vote)) < self.cut;
        let forwards = unsure && !self.withholds(slot.key, readings);
        let fragment = forwards.then(|| Floats::of_readings(readings));
        slot.send(Delivery::Latest, &Up::Vote { seat, vote, fragment });
    }

    fn withholds(&self, key: Key, readings: &[Reading]) -> bool {
        let moments = Floats::of(&self.gate_moments);
        self.gate
            .is_some_and(|(form, prior)| Gate { form, prior, moments }.withholds(key, readings))
    }

    pub fn learn(&mut self, readings: &[Reading], class: Class) {
        self.classifier.learn(readings, class);
    }

    /// Returns whether the route made sense.
    pub fn set_route(&mut self, cut: f32, gate: Option<Gate<'_>>) -> bool {
        if let Some(moments) = gate.map(|gate| gate.moments.iter()) {
            if moments.len() != self.gate_moments.len() {
                return false;
            }
            self.gate_moments.iter_mut().zip(moments).for_each(|(kept, new)| *kept = new);
        }
        self.cut = cut;
        self.gate = gate.map(|gate| (gate.form, gate.prior));
        true
    }
}
