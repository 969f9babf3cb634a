//! A site's own classifier: naive Bayes, or a given model.

#![cfg_attr(
    not(feature = "heap"),
    expect(irrefutable_let_patterns, reason = "a board runs no models")
)]

use super::role::FusionSiteRole;
use crate::learn::{Class, Reading, Vote};
use crate::snapshot::{Loader, Restored, Saver, Stored};
use crate::storage::Storage;

/// Keeps a model's probability of 0 from outvoting every other site.
#[cfg(feature = "heap")]
const LEAST_SCORE: f32 = 1e-9;

/// Both give the same bits. Only a host has the memory for the cache.
#[cfg(feature = "heap")]
type Bayes<S> = crate::learn::CachedBayes<S>;
#[cfg(not(feature = "heap"))]
type Bayes<S> = crate::learn::NaiveBayes<S>;

pub(super) enum LocalClassifier<S: Storage> {
    Learned(Bayes<S>),
    /// The readings are a model's probabilities, one for each class.
    #[cfg(feature = "heap")]
    Given,
}

impl<S: Storage> LocalClassifier<S> {
    pub fn new(storage: &mut S, role: &FusionSiteRole<'_>, classes: usize) -> Self {
        match role.model {
            #[cfg(feature = "heap")]
            Some(_) => Self::Given,
            _ => Self::Learned(Bayes::new(storage, role.features.len(), classes)),
        }
    }

    pub fn vote(&self, readings: &[Reading]) -> Option<Vote> {
        match self {
            Self::Learned(bayes) => bayes.vote(readings),
            #[cfg(feature = "heap")]
            Self::Given => Vote::from_scores(bytemuck::cast_slice(readings)),
        }
    }

    /// `None` for a class of which it knows nothing.
    pub fn log_score(&self, readings: &[Reading], class: Class) -> Option<f32> {
        match self {
            Self::Learned(bayes) => bayes.log_score(readings.iter().copied(), class),
            #[cfg(feature = "heap")]
            Self::Given => Some(libm::logf(readings.get(class.index())?.get()?.max(LEAST_SCORE))),
        }
    }

    pub fn learn(&mut self, readings: &[Reading], class: Class) {
        if let Self::Learned(bayes) = self {
            bayes.learn(readings.iter().copied(), class, 1.0);
        }
    }
}

impl<S: Storage> Stored for LocalClassifier<S> {
    fn save(&self, out: &mut Saver<'_>) {
        if let Self::Learned(bayes) = self {
            bayes.save(out);
        }
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        if let Self::Learned(bayes) = self { bayes.restore(from) } else { Ok(()) }
    }
}
