//! Under `votes`, the sites' given models decide until the gateway has learned to do better.

use fogline_core::internal::fusion::read_lag;
use fogline_core::internal::{Class, Vote};
use fogline_core::{Reading, stored};

use super::FusionSettings;

/// The labels over which the two are compared.
const MEMORY: f32 = 256.0;

/// What the models and the learner said of one record.
#[derive(Debug, Default)]
pub(super) struct Contest {
    given: Class,
    learned: Option<Class>,
}

stored!(Contest { given, learned });

pub(super) struct HeadStart {
    /// The sites that have a model.
    sites: Vec<usize>,
    /// How many more of the recent labels the learner had right.
    lead: f32,
}

stored!(HeadStart { lead } if is_sound);

impl HeadStart {
    pub fn new(settings: &FusionSettings) -> Self {
        Self { sites: settings.given_voters(), lead: 0.0 }
    }

    fn is_sound(&self) -> bool {
        self.lead.is_finite()
    }

    /// The answer to give, and what to keep for its label. `lags_of` is empty for an absent site.
    pub fn choose<'a>(
        &self,
        learned: Option<Vote>,
        lags_of: impl Fn(usize) -> &'a [Reading],
    ) -> (Option<Vote>, Option<Contest>) {
        let Some(given) = pool(self.sites.iter().map(|&site| lags_of(site))) else {
            return (learned, None);
        };
        let contest = Contest { given: given.class, learned: learned.map(|vote| vote.class) };
        (learned.filter(|_| self.lead > 0.0).or(Some(given)), Some(contest))
    }

    pub fn learn(&mut self, Contest { given, learned }: Contest, class: Class) {
        let gain = f32::from(learned == Some(class)) - f32::from(given == class);
        self.lead += gain - self.lead / MEMORY;
    }
}

/// The product of the models' probabilities.
fn pool<'a>(ballots: impl Iterator<Item = &'a [Reading]>) -> Option<Vote> {
    let mut trails: Vec<f32> = Vec::new();
    for lags in ballots {
        trails.resize(trails.len().max(lags.len()), 0.0);
        trails
            .iter_mut()
            .zip(lags)
            .for_each(|(trail, lag)| *trail += lag.get().map_or(0.0, read_lag));
    }
    let least = trails.iter().copied().reduce(f32::min)?;
    Vote::from_scores(&Vec::from_iter(trails.iter().map(|trail| libm::expf(least - trail))))
}
