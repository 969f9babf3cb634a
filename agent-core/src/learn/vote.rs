//! A classifier's answer.

use bytemuck::{Pod, Zeroable};
use minicbor::{Decode, Encode};

/// A class, by its place in the task's `classes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(transparent)]
pub struct Class(#[n(0)] pub u8);

impl Class {
    /// Its place, for indexing.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// The probability of a chosen class, in 16 bits.
///
/// Sites rank their confidences, and naive Bayes crowds them just under 1, where even an `f32`
/// runs out of values. So the scale is s / (s + 4) with s = -ln(1 - probability): it resolves
/// 0.00005 near one half, and still tells a doubt of 1e-30 from one of 2e-30.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable, Encode, Decode,
)]
#[cbor(transparent)]
#[repr(transparent)]
pub struct Confidence(#[n(0)] u16);

impl Confidence {
    /// The confidence of no answer at all.
    pub const NONE: Self = Self(0);

    const HALF_SCALE: f32 = 4.0;
    const TOP: f32 = u16::MAX as f32;

    /// From the chance of being wrong. NaN gives [`NONE`](Self::NONE).
    pub fn from_doubt(doubt: f32) -> Self {
        let surprisal = -libm::logf(doubt.clamp(0.0, 1.0));
        let share = 1.0 - Self::HALF_SCALE / (surprisal + Self::HALF_SCALE);
        Self((share * Self::TOP + 0.5) as u16)
    }

    /// From the chance of being right.
    pub fn from_probability(probability: f32) -> Self {
        Self::from_doubt(1.0 - probability)
    }

    /// Its sixteen bits, for storing.
    pub const fn to_bits(self) -> u16 {
        self.0
    }

    /// Any bits make a confidence.
    pub const fn from_bits(bits: u16) -> Self {
        Self(bits)
    }

    /// The chance of being right, from 0 to 1.
    pub fn probability(self) -> f32 {
        let code = f32::from(self.0);
        1.0 - libm::expf(-Self::HALF_SCALE * code / (Self::TOP - code))
    }
}

/// A class, and the confidence in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Vote {
    /// The likeliest class.
    #[n(0)]
    pub class: Class,
    /// Its share of all the classes' scores.
    #[n(1)]
    pub confidence: Confidence,
}

impl Vote {
    /// The vote of one score a class, which need not add up to 1. Ties go to the first class.
    ///
    /// `None` if no score is positive.
    pub fn from_scores(scores: &[f32]) -> Option<Self> {
        let mut best: Option<(Class, f32)> = None;
        let mut others = 0.0;
        for (class, &score) in
            (0..=u8::MAX).map(Class).zip(scores).filter(|(_, score)| **score > 0.0)
        {
            let top = best.map_or(0.0, |(_, top)| top);
            others += score.min(top);
            if score > top {
                best = Some((class, score));
            }
        }
        best.map(|(class, top)| Self {
            class,
            confidence: Confidence::from_doubt(others / (others + top)),
        })
    }

    /// The confidence of an answer that may be absent.
    pub fn confidence_of(vote: Option<Self>) -> Confidence {
        vote.map_or(Confidence::NONE, |vote| vote.confidence)
    }
}

crate::stored!(Class { 0 });
crate::stored!(Confidence { 0 });
crate::stored!(Vote { class, confidence });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probability_survives_the_sixteen_bits() {
        for step in 0..=1000 {
            let probability = step as f32 / 1000.0;
            let kept = Confidence::from_probability(probability).probability();
            assert!((kept - probability).abs() < 5e-5, "{probability} became {kept}");
        }
    }

    #[test]
    fn doubts_too_small_for_a_float_probability_stay_in_order() {
        assert!(Confidence::from_doubt(1e-30) > Confidence::from_doubt(2e-30));
        assert!(Confidence::from_doubt(0.0) > Confidence::from_doubt(1e-37));
        assert_eq!(Confidence::from_doubt(f32::NAN), Confidence::NONE);
    }

    #[test]
    fn the_vote_is_the_largest_normalised_score() {
        let vote = Vote::from_scores(&[1.0, 6.0, f32::NAN, 1.0]).unwrap();
        assert_eq!(vote, Vote { class: Class(1), confidence: Confidence::from_probability(0.75) });
        assert_eq!(Vote::from_scores(&[2.0, 2.0]).unwrap().class, Class(0));
        assert_eq!(Vote::from_scores(&[0.0, 0.0]), None);
    }
}
