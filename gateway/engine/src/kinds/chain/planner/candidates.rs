//! The operating points that are open to each source, from the best examples that there are.

use super::points::{Point, ScoredItem, Search, survey};
use crate::kinds::chain::items::ItemHistory;
use crate::kinds::chain::settings::ChainSettings;

/// A survey of all sources together takes at most this many examples, equally from each.
const POOLED_EXAMPLES: usize = 16_000;

/// The points of one survey.
#[derive(Clone, Debug)]
pub(super) struct SourcePoints {
    pub search: Search,
    pub points: Vec<Point>,
}

/// One search's last result, and what it was made from.
#[derive(Clone, Default)]
struct CachedPoints {
    made_from: Option<(u64, f64)>,
    surveyed: Option<SourcePoints>,
}

pub(super) struct CandidatePoints {
    /// From the most reliable to the least.
    searches: Vec<Search>,
    /// For each search: each source's, and then that of all together.
    caches: Vec<Vec<CachedPoints>>,
    /// For each source, the search and the cache that it follows.
    followed: Vec<Option<(usize, usize)>>,
}

impl CandidatePoints {
    pub fn new(settings: &ChainSettings) -> Self {
        let learned = &settings.stages[settings.binding_stages()..];
        let product = if settings.is_nested { Search::Nested } else { Search::Independent };
        let searches = [
            (product, !learned.is_empty() && learned.iter().all(|stage| stage.has_truth)),
            (Search::Labels, !learned.is_empty()),
            (Search::Verdict, learned.len() > 1),
        ];
        let searches: Vec<_> = searches.into_iter().filter(|it| it.1).map(|it| it.0).collect();
        let sources = settings.sources.len();
        Self {
            caches: vec![vec![CachedPoints::default(); sources + 1]; searches.len()],
            searches,
            followed: vec![None; sources],
        }
    }

    /// Surveys whatever has changed. A source with too few positives borrows everybody's examples.
    pub fn refresh(&mut self, settings: &ChainSettings, histories: &[ItemHistory], thetas: &[f64]) {
        let everybody = histories.len();
        for (source, own) in settings.sources.iter().enumerate() {
            let scopes: &[usize] = match (settings.is_shared, own.stands_apart) {
                (true, _) => &[everybody],
                (false, true) => &[source],
                (false, false) => &[source, everybody],
            };
            let mut preferences = (0..self.searches.len())
                .flat_map(|search| scopes.iter().map(move |scope| (search, *scope)));
            self.followed[source] = preferences.find(|&(search, scope)| {
                let cache = &mut self.caches[search][scope];
                cache.refresh(self.searches[search], scope, settings, histories, thetas)
            });
        }
    }

    pub fn of(&self, source: usize) -> Option<&SourcePoints> {
        let (search, scope) = self.followed[source]?;
        self.caches[search][scope].surveyed.as_ref()
    }
}

impl CachedPoints {
    /// `scope` is a source, or one more than the last for all. Returns whether it has points.
    fn refresh(
        &mut self,
        search: Search,
        scope: usize,
        settings: &ChainSettings,
        histories: &[ItemHistory],
        thetas: &[f64],
    ) -> bool {
        let is_pooled =
            |source: &usize| settings.is_shared || !settings.sources[*source].stands_apart;
        let sources: Vec<usize> = match scope < histories.len() {
            true => vec![scope],
            false => (0..histories.len()).filter(is_pooled).collect(),
        };
        let revision = sources.iter().map(|source| histories[*source].revision).sum();
        let theta =
            sources.iter().map(|source| thetas[*source]).sum::<f64>() / sources.len() as f64;
        if self.made_from.replace((revision, theta)) != Some((revision, theta)) {
            let each = POOLED_EXAMPLES / sources.len();
            let examples = sources.iter().flat_map(|it| newest(&histories[*it], search).take(each));
            let points = survey(search, examples, &fixed(search, settings, sources[0]), theta);
            self.surveyed = points.map(|points| SourcePoints { search, points });
        }
        self.surveyed.is_some()
    }
}

fn newest(history: &ItemHistory, search: Search) -> Box<dyn Iterator<Item = &ScoredItem> + '_> {
    match search {
        Search::Verdict => Box::new(history.fully_scored.iter().rev()),
        Search::Labels => Box::new(history.labelled.values().rev().map(|item| &item.example)),
        Search::Independent | Search::Nested => Box::new(history.stage_labelled.values().rev()),
    }
}

/// The thresholds that a search must leave as they are. That of a stage that supplies the labels is
/// one of them.
fn fixed(search: Search, settings: &ChainSettings, source: usize) -> Vec<Option<f32>> {
    let labelling_stage = (search == Search::Verdict).then_some(settings.stages.len() - 1);
    let stages = settings.stages.iter().zip(&settings.sources[source].thresholds).enumerate();
    stages
        .skip(settings.binding_stages())
        .map(|(place, (stage, start))| {
            (!stage.is_learned || labelling_stage == Some(place)).then_some(*start)
        })
        .collect()
}
