//! Under `votes`, the sites' given models decide until the gateway has learned to do better.

use fogline_core::kinds::fusion::read_lag;
use fogline_core::learn::{Class, Vote};
use fogline_core::{Reading, stored};

use crate::kinds::fusion::settings::FusionSettings;

/// The labels over which the two are compared.
const MEMORY: f32 = 256.0;

/// What the models and the learner said of one record.
#[derive(Debug, Default)]
pub(super) struct GivenAndLearned {
    given: Class,
    learned: Option<Class>,
}

stored!(GivenAndLearned { given, learned });

pub(super) struct GivenModels {
    /// The sites that have a model.
    sites: Vec<usize>,
    /// How many more of the recent labels the learner had right.
    pub(super) lead: f32,
}

impl GivenModels {
    pub fn new(settings: &FusionSettings) -> Self {
        Self { sites: settings.given_voters(), lead: 0.0 }
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// The answer to give, and what to keep for its label. `lags_of` is empty for an absent site.
    pub fn choose<'a>(
        &self,
        learned: Option<Vote>,
        lags_of: impl Fn(usize) -> &'a [Reading],
    ) -> (Option<Vote>, Option<GivenAndLearned>) {
        let Some(given) = multiply(self.sites.iter().map(|&site| lags_of(site))) else {
            return (learned, None);
        };
        let comparison =
            GivenAndLearned { given: given.class, learned: learned.map(|vote| vote.class) };
        (learned.filter(|_| self.lead > 0.0).or(Some(given)), Some(comparison))
    }

    pub fn learn(&mut self, GivenAndLearned { given, learned }: GivenAndLearned, class: Class) {
        let gain = f32::from(learned == Some(class)) - f32::from(given == class);
        self.lead += gain - self.lead / MEMORY;
    }
}

/// The product of the models' probabilities.
fn multiply<'a>(ballots: impl Iterator<Item = &'a [Reading]>) -> Option<Vote> {
    let mut total_lags: Vec<f32> = Vec::new();
    for lags in ballots {
        total_lags.resize(total_lags.len().max(lags.len()), 0.0);
        total_lags
            .iter_mut()
            .zip(lags)
            .for_each(|(total, lag)| *total += lag.get().map_or(0.0, read_lag));
    }
    let least = total_lags.iter().copied().reduce(f32::min)?;
    Vote::from_scores(&Vec::from_iter(total_lags.iter().map(|total| libm::expf(least - total))))
}
