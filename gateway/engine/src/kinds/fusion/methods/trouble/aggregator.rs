//! The first level of aggregation, which makes one vote of the primary sites' votes.

use fogline_core::Reading;
use fogline_core::learn::{Class, Confidence, Vote};
use fogline_learn::{AdaptiveForest, SeededRng};

use crate::kinds::fusion::settings::Aggregation;

pub(super) enum Aggregator {
    MaxConfidence,
    /// The generator breaks ties.
    Voting(SeededRng),
    Stacking {
        forest: Box<AdaptiveForest>,
        classes: usize,
    },
}

/// The most confident of some votes, with its tag. Ties go to the first.
pub(super) fn most_confident<T>(
    votes: impl IntoIterator<Item = (T, Option<Vote>)>,
) -> Option<(T, Vote)> {
    let cast = votes.into_iter().filter_map(|(tag, vote)| Some((tag, vote?)));
    cast.reduce(|best, next| if next.1.confidence > best.1.confidence { next } else { best })
}

impl Aggregator {
    pub fn new(
        rule: Aggregation,
        sites: usize,
        classes: usize,
        max_bytes: usize,
        seed: u64,
    ) -> Self {
        match rule {
            Aggregation::MaxConfidence => Self::MaxConfidence,
            Aggregation::Voting => Self::Voting(SeededRng::new(seed)),
            Aggregation::Stacking => Self::Stacking {
                forest: Box::new(AdaptiveForest::new(
                    sites * (classes - 1),
                    classes,
                    max_bytes,
                    seed,
                )),
                classes,
            },
        }
    }

    /// `None` if no site has voted.
    pub fn combine(&mut self, votes: &[Option<Vote>]) -> Option<Vote> {
        let (_, surest) = most_confident(votes.iter().copied().enumerate())?;
        Some(match self {
            Self::MaxConfidence => surest,
            Self::Voting(rng) => commonest(votes, rng),
            Self::Stacking { forest, classes } => {
                forest.vote(&indicators(votes, *classes)).unwrap_or(surest)
            }
        })
    }

    pub fn learn(&mut self, votes: &[Option<Vote>], class: Class) {
        if let Self::Stacking { forest, classes } = self {
            forest.learn(&indicators(votes, *classes), class);
        }
    }
}

/// The class with most votes, at the mean confidence of all. There must be a vote.
fn commonest(votes: &[Option<Vote>], rng: &mut SeededRng) -> Vote {
    let cast: Vec<Vote> = votes.iter().flatten().copied().collect();
    let support = |vote: &&Vote| cast.iter().filter(|other| other.class == vote.class).count();
    let most = cast.iter().map(|vote| support(&vote)).max();
    // Tied classes have equally many votes, so a random one of those votes is a fair draw.
    let leaders: Vec<&Vote> = cast.iter().filter(|vote| Some(support(vote)) == most).collect();
    let mean =
        cast.iter().map(|vote| vote.confidence.probability()).sum::<f32>() / cast.len() as f32;
    Vote {
        class: leaders[rng.below(leaders.len())].class,
        confidence: Confidence::from_probability(mean),
    }
}

/// For each site and each class but the first, 1 if the site chose it. Classes have no order, so
/// the trees must not see their numbers.
fn indicators(votes: &[Option<Vote>], classes: usize) -> Vec<Reading> {
    let indicator = |vote: Option<Vote>, class| {
        vote.map_or(Reading::MISSING, |vote| Reading::new(f32::from(vote.class.index() == class)))
    };
    votes.iter().flat_map(|&vote| (1..classes).map(move |class| indicator(vote, class))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vote(class: u8, probability: f32) -> Option<Vote> {
        Some(Vote { class: Class(class), confidence: Confidence::from_probability(probability) })
    }

    fn aggregator(rule: Aggregation) -> Aggregator {
        Aggregator::new(rule, 3, 3, 1 << 20, 1)
    }

    #[test]
    fn no_rule_answers_without_a_vote() {
        for (_, rule) in Aggregation::NAMED {
            assert_eq!(aggregator(rule).combine(&[None; 3]), None);
        }
    }

    #[test]
    fn maximum_confidence_takes_the_first_of_the_surest() {
        assert_eq!(
            aggregator(Aggregation::MaxConfidence).combine(&[
                vote(0, 0.6),
                vote(2, 0.9),
                vote(1, 0.9)
            ]),
            vote(2, 0.9)
        );
    }

    #[test]
    fn voting_takes_the_commonest_class_at_the_mean_confidence_and_draws_ties() {
        let mut voting = aggregator(Aggregation::Voting);
        let combined = voting.combine(&[vote(1, 0.5), vote(2, 1.0), vote(1, 0.6)]).unwrap();
        assert_eq!(
            (combined.class, (combined.confidence.probability() * 100.0).round()),
            (Class(1), 70.0)
        );
        let tied = [vote(0, 0.5), None, vote(2, 0.9)];
        let zeros = (0..1000).filter(|_| voting.combine(&tied).unwrap().class == Class(0)).count();
        assert!((450..550).contains(&zeros), "{zeros}");
    }

    #[test]
    fn stacking_learns_to_follow_the_one_timid_site_that_is_right() {
        let mut stacking = aggregator(Aggregation::Stacking);
        let mut rng = fastrand::Rng::with_seed(2);
        let mut step = || {
            let truth = rng.u8(..3);
            let votes = [vote(rng.u8(..3), 0.99), vote(truth, 0.4), vote(rng.u8(..3), 0.99)];
            let answer = stacking.combine(&votes).unwrap().class;
            stacking.learn(&votes, Class(truth));
            answer == Class(truth)
        };
        let right = (0..1500)
            .map(|_| step())
            .enumerate()
            .filter(|&(record, right)| record >= 1000 && right)
            .count();
        assert!(right >= 495, "{right}");
    }
}
