//! Replaces the inputs of each site's model with its scores. Only a host runs models.

use bytemuck::{Pod, Zeroable};

use crate::learn::Reading;
use crate::site::{Classify, GivenModel};
use crate::storage::Storage;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ScoreRange {
    seat: usize,
    first_input: usize,
    inputs: usize,
    scores: usize,
}

/// Turns a role's features into its sites' readings. It takes no memory if they are the same.
pub(super) struct Scoring<S: Storage> {
    ranges: S::Slice<ScoreRange>,
    readings: S::Slice<Reading>,
}

impl<S: Storage> Scoring<S> {
    pub fn new<'a>(
        storage: &mut S,
        features: usize,
        given: impl Iterator<Item = GivenModel<'a>> + Clone,
    ) -> Self {
        let mut ranges = storage.take(given.clone().count());
        for (range, GivenModel { seat, first_input, inputs, scores, .. }) in
            ranges.iter_mut().zip(given.clone())
        {
            *range = ScoreRange { seat: seat.into(), first_input, inputs, scores };
        }
        let width = given.fold(None, |width, given| {
            Some(width.unwrap_or(features) - given.inputs + given.scores)
        });
        Self { ranges, readings: storage.take(width.unwrap_or(0)) }
    }

    pub fn apply<'a>(
        &'a mut self,
        features: &'a [Reading],
        classify: Classify<'_>,
    ) -> &'a [Reading] {
        if self.ranges.is_empty() {
            return features;
        }
        let (mut read, mut rest) = (0, &mut self.readings[..]);
        for range in self.ranges.iter() {
            let (plain, inputs) =
                features[read..range.first_input + range.inputs].split_at(range.first_input - read);
            let part;
            (part, rest) = rest.split_at_mut(plain.len() + range.scores);
            let (copy, scores) = part.split_at_mut(plain.len());
            copy.copy_from_slice(plain);
            scores.fill(Reading::MISSING);
            classify(range.seat as u8, inputs, scores);
            read = range.first_input + range.inputs;
        }
        rest.copy_from_slice(&features[read..]);
        &self.readings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Heap;

    #[test]
    fn scores_stand_in_for_their_inputs_and_other_features_pass_through() {
        let given = [(1, 1, 3, 2), (3, 5, 1, 2)].map(|(seat, first_input, inputs, scores)| {
            GivenModel { site: "", model: &[], seat, first_input, inputs, scores }
        });
        let mut scoring = Scoring::new(&mut Heap, 7, given.into_iter());
        let features = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(Reading::new);
        let readings = scoring.apply(&features, &mut |seat, inputs, scores| {
            if seat == 1 {
                scores.copy_from_slice(&[inputs[2], inputs[0]]);
            }
        });
        assert_eq!(readings, [0.0, 3.0, 1.0, 4.0, f32::NAN, f32::NAN, 6.0].map(Reading::new));
    }
}
