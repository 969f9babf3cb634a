//! Gaussian naive Bayes: a site's local classifier, and the leaf of the gateway's trees.

use super::gaussian::{Gaussian, log_density};
use super::reading::Reading;
use super::vote::{Class, Confidence, Vote};
use crate::storage::Storage;

/// A class's variance is at least this share of the feature's overall one. A light that is 0
/// all night then rules nothing out by itself, in whatever unit it is measured.
pub(super) const VARIANCE_FLOOR: f32 = 1e-6;

/// The classifier. Missing readings are left out of both learning and predicting.
pub struct NaiveBayes<S: Storage> {
    class_weights: S::Slice<f64>,
    /// For each feature, one Gaussian a class and then one over all classes.
    pub(super) gaussians: S::Slice<Gaussian>,
}

crate::stored!(NaiveBayes<S: Storage> { class_weights, gaussians });

impl<S: Storage> NaiveBayes<S> {
    /// A classifier that has seen nothing.
    pub fn new(storage: &mut S, features: usize, classes: usize) -> Self {
        Self {
            class_weights: storage.take(classes),
            gaussians: storage.take(features * (classes + 1)),
        }
    }

    /// The weight that each class has been seen with.
    pub fn class_weights(&self) -> &[f64] {
        &self.class_weights
    }

    /// One feature's distribution in each class.
    pub fn by_class(&self, feature: usize) -> &[Gaussian] {
        let classes = self.class_weights.len();
        &self.gaussians[feature * (classes + 1)..][..classes]
    }

    /// Learns one record. A class beyond the classifier's is ignored, and so is a glitch.
    pub fn learn(
        &mut self,
        readings: impl IntoIterator<Item = Reading>,
        class: Class,
        weight: f64,
    ) {
        let classes = self.class_weights.len();
        let Some(class_weight) = self.class_weights.get_mut(class.index()) else { return };
        *class_weight += weight;
        for (reading, gaussians) in readings.into_iter().zip(self.gaussians.chunks_mut(classes + 1))
        {
            let Some(value) = reading.level() else { continue };
            if gaussians[classes].began_with_glitch(value) {
                gaussians.fill(Gaussian::default());
            }
            if gaussians[classes].add_robustly(value, weight) {
                gaussians[class.index()].add(value, weight);
            }
        }
    }

    /// The logarithm of prior times likelihood, up to a term that all classes share.
    ///
    /// `None` for a class that has not been seen.
    pub fn log_score(
        &self,
        readings: impl IntoIterator<Item = Reading>,
        class: Class,
    ) -> Option<f32> {
        let classes = self.class_weights.len();
        let prior = *self.class_weights.get(class.index()).filter(|weight| **weight > 0.0)?;
        let mut score = libm::logf(prior as f32);
        for (reading, gaussians) in readings.into_iter().zip(self.gaussians.chunks(classes + 1)) {
            let (own, overall) = (&gaussians[class.index()], &gaussians[classes]);
            let floor = overall.variance() * VARIANCE_FLOOR;
            // A feature that has never varied says nothing.
            let Some(value) = reading.level().filter(|_| floor >= f32::MIN_POSITIVE) else {
                continue;
            };
            let known = if own.weight() > 0.0 { own } else { overall };
            score += log_density(value, known.mean(), known.variance().max(floor));
        }
        Some(score.max(f32::MIN))
    }

    /// The likeliest class, or `None` before the first label.
    pub fn vote(&self, readings: &[Reading]) -> Option<Vote> {
        self.vote_by(|class| self.log_score(readings.iter().copied(), class))
    }

    pub(super) fn vote_by(&self, log_score: impl Fn(Class) -> Option<f32>) -> Option<Vote> {
        let classes = (0..self.class_weights.len()).map(|class| Class(class as u8));
        let mut scores = classes.filter_map(|class| Some((class, log_score(class)?)));
        let (mut class, mut top) = scores.next()?;
        // The other classes' scores over the best one's, kept as it goes so that nothing is buffered.
        let mut others = 0.0;
        for (rival, score) in scores {
            if score > top {
                others = (others + 1.0) * libm::expf(top - score);
                (class, top) = (rival, score);
            } else {
                others += libm::expf(score - top);
            }
        }
        // Until some class has two samples there is no variance, and so no basis for confidence.
        let defined = self.class_weights.iter().any(|weight| *weight > 1.0);
        let doubt = if defined { others / (others + 1.0) } else { 1.0 };
        Some(Vote { class, confidence: Confidence::from_doubt(doubt) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Heap;

    fn trained<const N: usize>(classes: usize, rows: &[([f32; N], u8)]) -> NaiveBayes<Heap> {
        let mut bayes = NaiveBayes::new(&mut Heap, N, classes);
        rows.iter().for_each(|(row, class)| bayes.learn(row.map(Reading::new), Class(*class), 1.0));
        bayes
    }

    fn answer<const N: usize>(bayes: &NaiveBayes<Heap>, row: [f32; N]) -> (u8, f32) {
        let vote = bayes.vote(&row.map(Reading::new)).unwrap();
        (vote.class.0, (vote.confidence.probability() * 1000.0).round() / 1000.0)
    }

    #[test]
    fn there_is_no_vote_before_a_label() {
        assert_eq!(trained::<1>(2, &[]).vote(&[Reading::new(1.0)]), None);
    }

    #[test]
    fn the_confidence_is_the_posterior() {
        // Means 0, 2 and 4 with variance 2: at 1.5 the densities are as e^-0.5625, e^-0.0625, e^-1.5625.
        let rows = [([-1.0], 0), ([1.0], 0), ([1.0], 1), ([3.0], 1), ([3.0], 2), ([5.0], 2)];
        assert_eq!(answer(&trained(3, &rows), [1.5]), (1, 0.547));
    }

    #[test]
    fn a_missing_or_constant_feature_leaves_the_prior() {
        let bayes =
            trained(2, &[([0.0, 7.0], 0), ([9.0, 7.0], 1), ([8.0, 7.0], 1), ([7.0, 7.0], 1)]);
        assert_eq!(answer(&bayes, [f32::NAN, 400.0]), (1, 0.75));
    }

    #[test]
    fn the_answer_is_the_same_at_any_scale() {
        for scale in [1e-5, 1.0, 1e9] {
            let rows = [(0.0, 0), (0.0, 0), (0.0, 0), (380.0, 1), (420.0, 1)];
            let rows = rows.map(|(light, class)| ([light * scale], class));
            let bayes = trained(2, &rows.repeat(20));
            assert_eq!(answer(&bayes, [0.1 * scale]), (0, 1.0));
            assert_eq!(answer(&bayes, [300.0 * scale]), (1, 1.0));
        }
    }

    #[test]
    fn a_reading_far_beyond_every_class_is_a_toss_up() {
        let bayes = trained(2, &[([1e-9], 0), ([2e-9], 0), ([3e-9], 1), ([4e-9], 1)]);
        assert_eq!(answer(&bayes, [Reading::LIMIT]), (0, 0.5));
    }

    #[test]
    fn a_glitch_at_any_place_changes_no_answer() {
        let rows = [([450.0], 0), ([900.0], 1), ([470.0], 0), ([1_000.0], 1)].repeat(50);
        for (place, glitch) in [0, 1, 2, 100].into_iter().zip([1e6, 1e6, -1e9, 4.3e9]) {
            let mut rows = rows.clone();
            rows.insert(place, ([glitch], 1));
            let bayes = trained(2, &rows);
            assert_eq!([460.0, 700.0].map(|it| answer(&bayes, [it])), [(0, 1.0), (1, 1.0)]);
            assert!(bayes.by_class(0)[1].variance() < 3_000.0, "at {place}");
        }
    }

    #[test]
    fn a_class_that_appears_late_keeps_its_place() {
        let mut bayes = trained(3, &[([0.0], 2), ([1.0], 2)]);
        assert_eq!(answer(&bayes, [50.0]), (2, 1.0));
        [49.0, 51.0]
            .into_iter()
            .for_each(|value| bayes.learn([Reading::new(value)], Class(0), 1.0));
        assert_eq!(answer(&bayes, [50.0]), (0, 1.0));
    }
}
