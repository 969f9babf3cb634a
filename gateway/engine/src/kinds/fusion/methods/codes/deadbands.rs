//! The feedback of `codes`: the widest deadbands that leave the decisions almost as they are.
//!
//! The forests say how the features' deadbands should compare. One number scales them all, and is
//! steered by deciding some records a second time, with noise added to every value within its
//! deadband. That takes no labels, costs the same for any number of features, and is not fooled by
//! features that can stand in for one another. A reading's trends move with it, and count for its importance.

use std::ops::Range;

use fogline_core::Reading;
use fogline_core::kinds::fusion::DeadbandLevel;
use fogline_core::learn::Spread;
use fogline_learn::{Ensemble, Feature, Position, SeededRng};

/// The accuracy, as the ensemble itself expects it, that may be given up for silence.
const BUDGET: f32 = 0.0016;
/// In levels.
const LARGEST_OFFSET: f32 = 3.0;
const WIDEST: f32 = DeadbandLevel::WIDEST.0 as f32;
/// In records.
const PROBE_EVERY: u64 = 4;
const REVIEW_EVERY: u64 = 256;

pub(super) struct Deadbands {
    pub(super) spreads: Box<[Spread]>,
    /// The level of the most important feature.
    pub(super) base: f32,
    /// How many levels wider each feature's deadband is than that one's.
    pub(super) offsets: Box<[f32]>,
    /// What the sites have been told.
    pub(super) levels: Box<[u8]>,
    pub(super) records: u64,
    pub(super) rng: SeededRng,
}

impl Deadbands {
    pub fn new(features: usize, seed: u64) -> Self {
        Self {
            spreads: vec![Spread::default(); features].into(),
            base: DeadbandLevel::FIRST.0.into(),
            offsets: vec![0.0; features].into(),
            levels: vec![DeadbandLevel::FIRST.0; features].into(),
            records: 0,
            rng: SeededRng::new(seed),
        }
    }

    fn wanted(&self, feature: usize) -> f32 {
        (self.base + self.offsets[feature]).clamp(0.0, WIDEST)
    }

    fn wanted_level(&self, feature: usize) -> DeadbandLevel {
        DeadbandLevel((self.wanted(feature) + 0.5) as u8)
    }

    /// Takes note of a decided record's readings.
    pub fn observe(&mut self, readings: &[Reading]) {
        self.spreads.iter_mut().zip(readings).for_each(|(spread, reading)| spread.add(*reading));
        self.records += 1;
    }

    /// Follows [`observe`](Self::observe), and returns whether the sites' levels are due for review.
    ///
    /// `predicted` is the record, if the ensemble has just predicted it. It is used up.
    pub fn steer(
        &mut self,
        ensemble: &mut Ensemble,
        predicted: Option<(Position, &mut [Reading])>,
    ) -> bool {
        if let Some((position, record)) =
            predicted.filter(|_| self.records.is_multiple_of(PROBE_EVERY))
        {
            self.probe(ensemble, position, record);
        }
        self.records.is_multiple_of(REVIEW_EVERY) && self.rank(ensemble)
    }

    fn probe(&mut self, ensemble: &mut Ensemble, position: Position, record: &mut [Reading]) {
        let shape = ensemble.shape();
        for reading in 0..shape.readings {
            let reach = self.wanted_level(reading).share() * self.spreads[reading].deviation();
            let error = reach * (2.0 * self.rng.0.f32() - 1.0);
            // No deadband hides a change of a switch or a word.
            if ensemble.taught_ranges().get(reading).is_some_and(|range| range.is_state) {
                continue;
            }
            let moves =
                |it: &usize| matches!(shape.meaning(*it).1, Feature::Value | Feature::Trend(_));
            for column in shape.columns_of(reading).filter(moves) {
                record[column] = Reading::new(f32::from(record[column]) + error);
            }
        }
        let Some(regret) = ensemble.regret(position, record) else { return };
        self.base = (self.base + BUDGET - regret).clamp(-LARGEST_OFFSET, WIDEST);
    }

    /// Returns whether any feature matters yet.
    fn rank(&mut self, ensemble: &Ensemble) -> bool {
        let importances: Vec<f32> =
            (0..self.offsets.len()).map(|feature| ensemble.importance(feature)).collect();
        let top = importances.iter().copied().fold(0.0, f32::max);
        if top > 0.0 {
            // Harm grows as importance times the square of the deadband, and is shared out equally.
            self.offsets = importances
                .iter()
                .map(|importance| (0.5 * libm::log2f(top / importance)).min(LARGEST_OFFSET))
                .collect();
        }
        top > 0.0
    }

    /// A site's new levels, if any is a whole level from where it should be.
    pub fn revise(&mut self, site: Range<usize>) -> Option<&[u8]> {
        let is_stale = site
            .clone()
            .any(|feature| (self.wanted(feature) - f32::from(self.levels[feature])).abs() >= 1.0);
        is_stale.then(|| {
            site.clone().for_each(|feature| self.levels[feature] = self.wanted_level(feature).0);
            &self.levels[site]
        })
    }

    /// A site's levels, unless they are those that it starts a session with.
    pub fn revised(&self, site: Range<usize>) -> Option<&[u8]> {
        Some(&self.levels[site])
            .filter(|levels| levels.iter().any(|level| *level != DeadbandLevel::FIRST.0))
    }
}
