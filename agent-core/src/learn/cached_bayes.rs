//! Naive Bayes for a host, which has the memory to keep each logarithm until a label changes it.
//!
//! Its answers and its snapshot are those of [`NaiveBayes`], bit for bit.

use alloc::boxed::Box;
use alloc::vec;

use super::gaussian::Density;
use super::naive_bayes::{NaiveBayes, VARIANCE_FLOOR};
use super::reading::Reading;
use super::vote::{Class, Vote};
use crate::snapshot::{Loader, Restored, Saver, Stored};
use crate::storage::Storage;

/// [`NaiveBayes`] with its logarithms cached.
pub struct CachedBayes<S: Storage> {
    bayes: NaiveBayes<S>,
    features: usize,
    /// `None` for a class that has not been seen.
    log_priors: Box<[Option<f32>]>,
    /// For each class, one a feature. `None` for a feature that has never varied.
    densities: Box<[Option<Density>]>,
}

impl<S: Storage> CachedBayes<S> {
    /// A classifier that has seen nothing.
    pub fn new(storage: &mut S, features: usize, classes: usize) -> Self {
        let bayes = NaiveBayes::new(storage, features, classes);
        Self { bayes, features, log_priors: Box::default(), densities: Box::default() }
    }

    /// See [`NaiveBayes::learn`].
    pub fn learn(
        &mut self,
        readings: impl IntoIterator<Item = Reading>,
        class: Class,
        weight: f64,
    ) {
        self.bayes.learn(readings, class, weight);
        self.refresh(|changed| changed == class.index());
    }

    fn refresh(&mut self, has_new_weight: impl Fn(usize) -> bool) {
        let (weights, features) = (self.bayes.class_weights(), self.features);
        let classes = weights.len();
        if self.log_priors.is_empty() {
            self.log_priors = vec![None; classes].into();
            self.densities = vec![None; classes * features].into();
        }
        for class in (0..classes).filter(|class| has_new_weight(*class)) {
            self.log_priors[class] =
                (weights[class] > 0.0).then(|| libm::logf(weights[class] as f32));
        }
        for (feature, gaussians) in self.bayes.gaussians.chunks(classes + 1).enumerate() {
            let overall = &gaussians[classes];
            let floor = overall.variance() * VARIANCE_FLOOR;
            for class in (0..classes).filter(|class| weights[*class] > 0.0) {
                let known =
                    Some(&gaussians[class]).filter(|it| it.weight() > 0.0).unwrap_or(overall);
                let (mean, variance) = (known.mean(), known.variance().max(floor));
                let density = &mut self.densities[class * features + feature];
                match density {
                    Some(same) if same.variance == variance && floor >= f32::MIN_POSITIVE => {
                        same.mean = mean
                    }
                    _ => {
                        *density =
                            (floor >= f32::MIN_POSITIVE).then(|| Density::new(mean, variance))
                    }
                }
            }
        }
    }

    /// See [`NaiveBayes::log_score`].
    pub fn log_score(
        &self,
        readings: impl IntoIterator<Item = Reading>,
        class: Class,
    ) -> Option<f32> {
        let mut score = (*self.log_priors.get(class.index())?)?;
        let densities = &self.densities[class.index() * self.features..][..self.features];
        for (reading, density) in readings.into_iter().zip(densities) {
            if let Some((value, density)) = reading.level().zip(*density) {
                score += density.log_at(value);
            }
        }
        Some(score.max(f32::MIN))
    }

    /// See [`NaiveBayes::vote`].
    pub fn vote(&self, readings: &[Reading]) -> Option<Vote> {
        self.bayes.vote_by(|class| self.log_score(readings.iter().copied(), class))
    }
}

impl<S: Storage> Stored for CachedBayes<S> {
    fn save(&self, out: &mut Saver<'_>) {
        self.bayes.save(out);
    }

    fn restore(&mut self, from: &mut Loader<'_>) -> Restored {
        self.bayes.restore(from).map(|()| self.refresh(|_| true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::copy_by_snapshot;
    use crate::storage::Heap;

    #[test]
    fn it_scores_exactly_as_plain_naive_bayes_and_so_does_its_copy() {
        let (mut plain, mut cached) =
            (NaiveBayes::new(&mut Heap, 3, 4), CachedBayes::new(&mut Heap, 3, 4));
        for step in 0..300_u16 {
            let class = Class((step / 7 % 3) as u8);
            // One feature is constant at first, and one is never read in one class.
            let rare = if class.0 == 1 { f32::NAN } else { f32::from(step % 5) };
            let record = [f32::from(step * 37 % 101), f32::from(step / 50), rare].map(Reading::new);
            let mut copy = CachedBayes::new(&mut Heap, 3, 4);
            copy_by_snapshot(&cached, &mut copy).unwrap();
            for class in (0..5).map(Class) {
                let scores = [&cached, &copy].map(|it| it.log_score(record, class));
                assert_eq!(scores, [plain.log_score(record, class); 2], "at {step}");
            }
            plain.learn(record, class, 1.0);
            cached.learn(record, class, 1.0);
        }
    }
}
