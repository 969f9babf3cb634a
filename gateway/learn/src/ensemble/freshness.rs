//! Trusts the recent experts only while labels are as fresh as when they earned it.
//!
//! An expert that leans on the newest label is excellent a slot later, and useless a week later. So
//! there is a mixer for each doubling of that label's age. Each starts from the long-term model
//! alone, and gains its say as it is tested on changes of class.

use std::collections::BTreeMap;

use fogline_core::learn::Class;

use super::mixer::Mixer;
use super::recent::RECENT_EXPERTS;
use crate::record::Position;

/// A mixer has its full say after this many changes of class. One long stretch proves nothing.
const PROVING_CHANGES: u8 = 16;
/// The recent forests, the linear model, naive Bayes and the long-term model. The two that are not
/// trees count half, since they are most certain where they have seen nothing.
pub(super) const PRIORS: [f32; RECENT_EXPERTS + 1] = [1.0, 1.0, 1.0, 0.5, 0.5, 1.0];

pub(super) struct TestedMixer {
    pub mixer: Mixer,
    pub changes: u8,
    pub last_class: Option<Class>,
}

pub(super) struct FreshnessMixers {
    pub classes: usize,
    /// By subject: the newest slot that has a label.
    pub labelled_to: BTreeMap<u32, u64>,
    /// By [level](Self::level).
    pub mixers: BTreeMap<u8, TestedMixer>,
}

impl FreshnessMixers {
    pub fn new(classes: usize) -> Self {
        Self { classes, labelled_to: BTreeMap::new(), mixers: BTreeMap::new() }
    }

    /// The binary logarithm of the slots since a subject's newest label. It is highest if there is none.
    pub fn level(&self, Position { subject, slot }: Position) -> u8 {
        let age = self.labelled_to.get(&subject).map_or(u64::MAX, |newest| slot.abs_diff(*newest));
        age.max(1).ilog2() as u8
    }

    /// The long-term model's opinion is the last.
    pub fn mix(&self, level: u8, opinions: &[f32], probabilities: &mut [f32]) {
        let long_term = &opinions[opinions.len() - self.classes..];
        let Some(TestedMixer { mixer, changes, .. }) = self.mixers.get(&level) else {
            return probabilities.copy_from_slice(long_term);
        };
        mixer.mix(opinions, probabilities);
        let trust = f32::from(*changes.min(&PROVING_CHANGES)) / f32::from(PROVING_CHANGES);
        for (mixed, own) in probabilities.iter_mut().zip(long_term) {
            *mixed = trust * *mixed + (1.0 - trust) * own;
        }
    }

    pub fn note_label(&mut self, Position { subject, slot }: Position) {
        let newest = self.labelled_to.entry(subject).or_default();
        *newest = slot.max(*newest);
    }

    /// The label counts as `weight` of them.
    pub fn learn(&mut self, level: u8, opinions: &[f32], class: Class, weight: f32) {
        let untested = || TestedMixer {
            mixer: Mixer::new(&PRIORS, self.classes),
            changes: 0,
            last_class: None,
        };
        let tested = self.mixers.entry(level).or_insert_with(untested);
        tested.mixer.learn_weighted(opinions, class, weight);
        let is_change = tested.last_class.replace(class).is_some_and(|last| last != class);
        tested.changes = tested.changes.saturating_add(is_change.into());
    }
}
