//! How a stage's items are divided among its replicas, and what each replica then contributes.

/// Keeps the speed of a replica that seems to take no time finite.
const LEAST_SERVICE_S: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Replica {
    pub service_s: f64,
    /// Chance that a job it is given is answered.
    pub success: f64,
}

/// Shares of some items: those that pass and should (G, or a stage's delta), and all that pass
/// (F, or a stage's Omega).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct StageFlow {
    pub true_passes: f64,
    pub passes: f64,
}

impl StageFlow {
    /// What enters a chain.
    pub const WHOLE: Self = Self { true_passes: 1.0, passes: 1.0 };

    pub fn then(self, filter: Self) -> Self {
        Self {
            true_passes: self.true_passes * filter.true_passes,
            passes: self.passes * filter.passes,
        }
    }

    fn scaled(self, share: f64) -> Self {
        self.then(Self { true_passes: share, passes: share })
    }
}

/// Each replica's share of its stage's items, in proportion to speed × success.
///
/// A replica gets none if even the quickest path through it is late, unless all of its stage are.
pub(crate) fn shares(stages: &[Vec<Replica>], deadline_s: f64) -> Vec<Vec<f64>> {
    let quickest_s = |stage: &[Replica]| {
        stage.iter().map(|replica| replica.service_s).reduce(f64::min).unwrap_or(0.0)
    };
    let slack_s = deadline_s - stages.iter().map(|stage| quickest_s(stage)).sum::<f64>();
    let longest_s = |stage| if slack_s < 0.0 { f64::INFINITY } else { quickest_s(stage) + slack_s };
    stages.iter().map(|stage| divide(stage, longest_s(stage))).collect()
}

fn divide(stage: &[Replica], longest_s: f64) -> Vec<f64> {
    let speed = |replica: &Replica| {
        if replica.service_s > longest_s {
            0.0
        } else {
            1.0 / replica.service_s.max(LEAST_SERVICE_S)
        }
    };
    let mut weights: Vec<f64> = stage.iter().map(|one| speed(one) * one.success).collect();
    // Replicas that all fail must still be tried, or none could be seen to recover.
    if weights.iter().all(|weight| *weight == 0.0) {
        weights = stage.iter().map(speed).collect();
    }
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

/// The part of the whole chain's G and F that goes through each replica.
///
/// `filters` holds each stage's delta and Omega. Every stage's parts add up to the same totals.
pub(crate) fn through(
    stages: &[Vec<Replica>],
    shares: &[Vec<f64>],
    filters: &[StageFlow],
) -> Vec<Vec<StageFlow>> {
    let answered: Vec<Vec<f64>> = (stages.iter().zip(shares))
        .map(|(stage, shares)| {
            stage.iter().zip(shares).map(|(r, share)| share * r.success).collect()
        })
        .collect();
    // Routing does not depend on the sender, so each sum over a stage's replicas factors out.
    let whole_stages: Vec<StageFlow> = (answered.iter().zip(filters))
        .map(|(answered, filter)| filter.scaled(answered.iter().sum()))
        .collect();
    let product =
        |stages: &[StageFlow]| stages.iter().copied().fold(StageFlow::WHOLE, StageFlow::then);
    (answered.iter().zip(filters).enumerate())
        .map(|(stage, (answered, filter))| {
            let forward = product(&whole_stages[..stage]);
            let backward = product(&whole_stages[stage + 1..]);
            answered
                .iter()
                .map(|share| forward.then(filter.scaled(*share)).then(backward))
                .collect()
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replica(service_s: f64, success: f64) -> Replica {
        Replica { service_s, success }
    }

    #[test]
    fn shares_follow_speed_and_success_among_the_replicas_that_can_be_on_time() {
        let stages = [
            vec![replica(1.0, 1.0)],
            vec![],
            vec![replica(1.0, 0.5), replica(2.0, 0.5), replica(4.0, 1.0)],
        ];
        assert_eq!(shares(&stages, 5.0), [vec![1.0], vec![], vec![0.5, 0.25, 0.25]]);
        assert_eq!(shares(&stages, 4.9)[2], [2.0 / 3.0, 1.0 / 3.0, 0.0]);
        assert_eq!(shares(&stages, 2.0)[2], [1.0, 0.0, 0.0]);
        assert_eq!(shares(&stages, 1.9), shares(&stages, 5.0));
    }

    #[test]
    fn replicas_that_never_answer_or_take_no_time_still_share_everything() {
        assert_eq!(shares(&[vec![replica(1.0, 0.0); 2]], 9.0), [[0.5, 0.5]]);
        assert_eq!(shares(&[vec![replica(0.0, 1.0); 2]], 9.0), [[0.5, 0.5]]);
    }

    #[test]
    fn shares_and_flows_agree_with_a_walk_along_every_path() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let stages: Vec<Vec<_>> = (0..rng.usize(1..5))
                .map(|_| (0..rng.usize(1..4)).map(|_| replica(rng.f64(), rng.f64())).collect())
                .collect();
            let filters: Vec<_> = (stages.iter())
                .map(|_| StageFlow { true_passes: rng.f64() / 2.0, passes: 0.5 + rng.f64() / 2.0 })
                .collect();
            let deadline_s = rng.f64() * stages.len() as f64;
            let shares = shares(&stages, deadline_s);

            let mut paths = vec![vec![]];
            for (stage, replicas) in stages.iter().enumerate() {
                let longer = |path: Vec<_>| {
                    (0..replicas.len()).map(move |next| [&path[..], &[(stage, next)]].concat())
                };
                paths = paths.into_iter().flat_map(longer).collect();
            }
            let is_timely = |path: &Vec<(usize, usize)>| {
                path.iter().map(|&(s, r)| stages[s][r].service_s).sum::<f64>() <= deadline_s
            };
            for (stage, flows) in through(&stages, &shares, &filters).iter().enumerate() {
                for (index, flow) in flows.iter().enumerate() {
                    let own = || paths.iter().filter(|path| path[stage].1 == index);
                    let walk = |part: fn(&StageFlow) -> f64| -> f64 {
                        let step = |&(s, r): &(usize, usize)| {
                            shares[s][r] * stages[s][r].success * part(&filters[s])
                        };
                        own().map(|path| path.iter().map(step).product::<f64>()).sum()
                    };
                    assert!((flow.true_passes - walk(|flow| flow.true_passes)).abs() < 1e-12);
                    assert!((flow.passes - walk(|flow| flow.passes)).abs() < 1e-12);
                    let is_used = own().any(is_timely) || !paths.iter().any(is_timely);
                    assert_eq!(shares[stage][index] > 0.0, is_used);
                }
            }
        }
    }
}
