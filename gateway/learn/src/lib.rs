//! The online learners that are too large for a device.

#![allow(missing_docs, reason = "it is no public API, so a comment must add to a name")]

mod adaptive;
mod adwin;
mod contribution;
mod ensemble;
mod random;
pub mod stored;

pub use self::adaptive::{AdaptiveForest, StoredAdaptiveForest};
pub use self::adwin::{Adwin, Shift};
pub use self::contribution::{Contributions, LabelledSample, Usefulness};
pub use self::ensemble::{
    Ensemble, Inference, Mixer, Retraining, StoredEnsemble, StoredMixer, TimedExample, is_blank,
    likeliest,
};
pub use self::random::SeededRng;

#[cfg(test)]
mod tests {
    use fogline_core::learn::Gaussian;

    use crate::random::SeededRng;

    #[test]
    fn the_draws_have_their_mean_and_variance() {
        let mut rng = SeededRng::new(1);
        let (mut poisson, mut normal) = (Gaussian::default(), Gaussian::default());
        for _ in 0..100_000 {
            poisson.add(rng.poisson(libm::exp(-6.0)) as f32, 1.0);
            normal.add(rng.normal() as f32, 1.0);
        }
        let moments = [poisson.mean(), poisson.variance(), normal.mean(), normal.variance()];
        assert_eq!(moments.map(|moment| (moment * 10.0).round() / 10.0), [6.0, 6.0, 0.0, 1.0]);
    }
}
