//! Arithmetic on one score a class.

/// Ties go to the first class.
pub fn likeliest(scores: &[f32]) -> usize {
    (0..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
}

pub(crate) fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

/// Makes them add up to 1. Scores that are all zero become equal.
pub(crate) fn normalise(scores: &mut [f32]) {
    let (total, equal) = (scores.iter().sum::<f32>(), 1.0 / scores.len() as f32);
    scores.iter_mut().for_each(|score| *score = if total > 0.0 { *score / total } else { equal });
}

pub(crate) fn softmax(scores: &mut [f32]) {
    let top = scores[likeliest(scores)];
    scores
        .iter_mut()
        .for_each(|score| *score = if *score == top { 1.0 } else { libm::expf(*score - top) });
    normalise(scores);
}
