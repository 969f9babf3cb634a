use super::*;
use crate::random::SeededRng;
use crate::stored::{copy_through_cbor, to_cbor};

/// The class is which side of a circle a point lies on, which no linear model can learn.
fn train(
    ensemble: &mut Ensemble,
    rng: &mut SeededRng,
    count: usize,
    noise: f64,
) -> Vec<(Vec<f32>, Class)> {
    let step = |_| {
        let [x, y] = [(); 2].map(|()| rng.normal());
        let class = Class(u8::from((x * x + y * y > 1.4) != (rng.0.f64() < noise)));
        let record = [x, y].map(|value| Reading::new(value as f32));
        let Inference { probabilities, opinions } = ensemble
            .predict(&record)
            .cloned()
            .unwrap_or(Inference { probabilities: vec![0.5; 2], opinions: Vec::new() });
        ensemble.learn(&record, &opinions, class);
        (probabilities, class)
    };
    (0..count).map(step).collect()
}

#[test]
fn it_says_nothing_before_a_label_or_without_a_reading() {
    let mut ensemble = Ensemble::new(2, 2, 1 << 24, 1);
    let (some, none) = ([Reading::new(1.0), Reading::MISSING], [Reading::MISSING; 2]);
    ensemble.learn(&none, &[], Class(0));
    assert!(ensemble.predict(&some).is_none());
    ensemble.learn(&some, &[], Class(1));
    assert_eq!(likeliest(&ensemble.predict(&some).unwrap().probabilities), 1);
    assert!(ensemble.predict(&none).is_none());
}

#[test]
fn its_confidence_is_about_its_accuracy_at_any_noise() {
    for noise in [0.0, 0.1, 0.3] {
        let results =
            train(&mut Ensemble::new(2, 2, 1 << 26, 1), &mut SeededRng::new(2), 6_000, noise);
        let mean = |of: fn(&[f32], Class) -> f32| {
            results[3_000..]
                .iter()
                .map(|(probabilities, class)| f64::from(of(probabilities, *class)))
                .sum::<f64>()
                / 3_000.0
        };
        let accuracy =
            mean(|probabilities, class| f32::from(likeliest(probabilities) == class.index()));
        let confidence = mean(|probabilities, _| probabilities[likeliest(probabilities)]);
        assert!(
            accuracy > 0.93 - noise && (confidence - accuracy).abs() < 0.04,
            "{accuracy} at {confidence}, with noise {noise}"
        );
    }
}

#[test]
fn a_restored_ensemble_goes_on_exactly_as_the_saved_one_and_fits_no_other_shape() {
    let (mut saved, mut restored) =
        (Ensemble::new(2, 2, 1 << 20, 1), Ensemble::new(2, 2, 1 << 20, 9));
    train(&mut saved, &mut SeededRng::new(2), 1_500, 0.1);
    copy_through_cbor(&saved, &mut restored).unwrap();
    assert!(copy_through_cbor(&saved, &mut Ensemble::new(3, 2, 1 << 20, 1)).is_err());
    assert!(
        train(&mut saved, &mut SeededRng::new(3), 300, 0.1)
            == train(&mut restored, &mut SeededRng::new(3), 300, 0.1)
    );
}

#[test]
fn on_pure_noise_it_stops_growing_within_its_memory_cap() {
    let max_bytes = 1 << 19;
    let mut ensemble = Ensemble::new(2, 2, max_bytes, 1);
    train(&mut ensemble, &mut SeededRng::new(2), 3_000, 0.5);
    // A snapshot holds every node and example, in about as many bytes as memory does.
    let bytes = to_cbor(&ensemble).len();
    assert!((max_bytes / 8..max_bytes).contains(&bytes), "{bytes}");
}
