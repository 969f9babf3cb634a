//! A Hoeffding tree's leaf: it predicts by naive Bayes, and finds its best split.

use fogline_core::learn::{Class, Gaussian, NaiveBayes};
use fogline_core::{Heap, Reading};

/// The weight that a leaf gathers between attempts to split.
pub(super) const GRACE_PERIOD: f64 = 50.0;
/// Thresholds tried for each feature, spaced evenly over its range.
const THRESHOLDS: u8 = 10;
/// A split that leaves one side less than this share is rejected.
const SMALLEST_BRANCH: f64 = 0.01;

/// A way to split a leaf.
#[derive(Clone, Debug)]
pub(super) struct SplitCandidate {
    pub feature: usize,
    pub threshold: f32,
    pub gain: f64,
    /// The class weights at or below the threshold, and above it.
    pub sides: [Vec<f64>; 2],
}

pub(super) struct Leaf {
    /// The features that this leaf watches.
    pub(super) features: Vec<usize>,
    pub(super) bayes: NaiveBayes<Heap>,
    /// The least and greatest value, for each watched feature and class.
    pub(super) ranges: Vec<[f32; 2]>,
    /// The weights seen here, and those estimated for this side when the parent split.
    pub(super) class_weights: Vec<f64>,
    pub weight_since_attempt: f64,
}

impl Leaf {
    pub fn new(features: Vec<usize>, class_weights: Vec<f64>) -> Self {
        let bayes = NaiveBayes::new(&mut Heap, features.len(), class_weights.len());
        let ranges = vec![[f32::MAX, f32::MIN]; features.len() * class_weights.len()];
        Self { features, bayes, ranges, class_weights, weight_since_attempt: 0.0 }
    }

    /// What a leaf allocates, with the allocator's own overhead.
    pub fn heap_bytes(features: usize, classes: usize) -> usize {
        let per_feature = size_of::<usize>()
            + (classes + 1) * size_of::<Gaussian>()
            + classes * size_of::<[f32; 2]>();
        features * per_feature + 2 * classes * size_of::<f64>() + 5 * 16
    }

    pub fn weight(&self) -> f64 {
        self.class_weights.iter().sum()
    }

    fn watched(&self, record: &[Reading]) -> impl Iterator<Item = Reading> {
        self.features.iter().map(|&feature| record[feature])
    }

    /// Without a variance there is no density, and a leaf that has seen one record would be certain
    /// of everything. Features that are still constant after the grace period are taken to be so.
    fn has_densities(&self) -> bool {
        let mut gaussians =
            (0..self.features.len()).flat_map(|watched| self.bayes.by_class(watched));
        gaussians.any(|class| class.variance() > 0.0)
            || self.bayes.class_weights().iter().sum::<f64>() >= GRACE_PERIOD
    }

    /// Naive Bayes, with a prior that includes what the parent passed down. `None` where ruled out.
    fn log_scores(&self, record: &[Reading]) -> impl Iterator<Item = Option<f32>> {
        let (has_densities, seen_here) = (self.has_densities(), self.bayes.class_weights());
        let is_new = seen_here.iter().all(|weight| *weight == 0.0);
        let weights = self.class_weights.iter().zip(seen_here);
        (0..=u8::MAX).map(Class).zip(weights).map(move |(class, (&weight, &seen))| {
            match (is_new, has_densities) {
                (true, _) => (weight > 0.0).then(|| libm::logf(weight as f32)),
                (false, true) => Some(
                    self.bayes.log_score(self.watched(record), class)?
                        + libm::logf((weight / seen) as f32),
                ),
                (false, false) => None,
            }
        })
    }

    /// Writes each class's probability, or zeros if the leaf has nothing to go on, and returns its
    /// answer.
    pub fn predict(&self, record: &[Reading], probabilities: &mut [f32]) -> Option<usize> {
        let scores = probabilities.iter_mut().zip(self.log_scores(record));
        let answer = first_largest(scores.map(|(probability, score)| {
            *probability = score.unwrap_or(f32::NEG_INFINITY);
            score
        }));
        let top = probabilities.iter().copied().fold(f32::MIN, f32::max);
        probabilities.iter_mut().for_each(|score| *score = exp_of_gap(*score - top));
        let total = probabilities.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        probabilities.iter_mut().for_each(|probability| *probability /= total);
        answer
    }

    /// The likeliest class.
    pub fn answer(&self, record: &[Reading]) -> Option<usize> {
        first_largest(self.log_scores(record))
    }

    /// The weight may be 0.
    pub fn learn(&mut self, record: &[Reading], class: Class, weight: f64) {
        if weight > 0.0 {
            self.bayes.learn(self.features.iter().map(|&feature| record[feature]), class, weight);
            self.class_weights[class.index()] += weight;
            self.weight_since_attempt += weight;
            for (&feature, ranges) in
                self.features.iter().zip(self.ranges.chunks_mut(self.class_weights.len()))
            {
                if let Some(value) = record[feature].get() {
                    let [least, greatest] = &mut ranges[class.index()];
                    (*least, *greatest) = (least.min(value), greatest.max(value));
                }
            }
        }
    }

    /// The best split of each watched feature that has one with any gain.
    pub fn candidates(&self) -> impl Iterator<Item = SplitCandidate> {
        let ranges = self.ranges.chunks(self.class_weights.len());
        self.features.iter().zip(ranges).enumerate().filter_map(|(watched, (&feature, ranges))| {
            best_split(feature, self.bayes.by_class(watched), ranges)
        })
    }

    /// The bits that a perfect split of this leaf could gain, which scales the Hoeffding bound.
    pub fn gain_range(&self) -> f64 {
        libm::log2(self.class_weights.iter().filter(|weight| **weight > 0.0).count().max(2) as f64)
    }

    pub fn fits(&self, features: usize, classes: usize) -> bool {
        self.class_weights.len() == classes
            && self.features.iter().all(|feature| *feature < features)
    }
}

/// Skips the call for the top score, whose gap is 0.
fn exp_of_gap(gap: f32) -> f32 {
    if gap == 0.0 { 1.0 } else { libm::expf(gap) }
}

fn first_largest<T: PartialOrd>(values: impl Iterator<Item = Option<T>>) -> Option<usize> {
    let known = values.enumerate().filter_map(|(place, value)| Some((place, value?)));
    known.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(place, _)| place)
}

fn best_split(feature: usize, classes: &[Gaussian], ranges: &[[f32; 2]]) -> Option<SplitCandidate> {
    let [least, greatest] = ranges
        .iter()
        .fold([f32::MAX, f32::MIN], |all, one| [all[0].min(one[0]), all[1].max(one[1])]);
    let whole: Vec<f64> = classes.iter().map(Gaussian::weight).collect();
    let (total, bits) = weight_and_bits(&whole);
    let mut best: Option<SplitCandidate> = None;
    let mut sides = [whole.clone(), whole];
    for step in (1..=THRESHOLDS).filter(|_| least < greatest && bits > 0.0) {
        let threshold = least + (greatest - least) * f32::from(step) / f32::from(THRESHOLDS + 1);
        for (class, (gaussian, &range)) in classes.iter().zip(ranges).enumerate() {
            sides[0][class] = gaussian.weight() * share_below(threshold, gaussian, range);
            sides[1][class] = gaussian.weight() - sides[0][class];
        }
        let [(below, bits_below), (above, bits_above)] =
            sides.each_ref().map(|side| weight_and_bits(side));
        let gain = bits - (below * bits_below + above * bits_above) / total;
        if below.min(above) > SMALLEST_BRANCH * total
            && gain > best.as_ref().map_or(0.0, |best| best.gain)
        {
            best = Some(SplitCandidate { feature, threshold, gain, sides: sides.clone() });
        }
    }
    best
}

fn share_below(threshold: f32, gaussian: &Gaussian, [least, greatest]: [f32; 2]) -> f64 {
    if threshold < least {
        0.0
    } else if threshold >= greatest {
        1.0
    } else {
        let spread = f64::from(2.0 * gaussian.variance()).sqrt().max(f64::MIN_POSITIVE);
        0.5 * libm::erfc(f64::from(gaussian.mean() - threshold) / spread)
    }
}

/// The total of some class weights, and their entropy.
fn weight_and_bits(weights: &[f64]) -> (f64, f64) {
    let total: f64 = weights.iter().sum();
    let shares = weights.iter().filter(|weight| **weight > 0.0).map(|weight| weight / total);
    (total, shares.map(|share| -share * libm::log2(share)).sum())
}
