use fogline_core::snapshot::copy_by_snapshot;

use super::*;
use crate::random::SeededRng;

/// The class is which side of a circle a point lies on, which no linear model can learn.
fn teach(
    ensemble: &mut Ensemble,
    dice: &mut SeededRng,
    count: usize,
    noise: f64,
) -> Vec<(Vec<f32>, Class)> {
    let lesson = |_| {
        let [x, y] = [(); 2].map(|()| dice.normal());
        let class = Class(u8::from((x * x + y * y > 1.4) != (dice.0.f64() < noise)));
        let record = [x, y].map(|value| Reading::new(value as f32));
        let Inference { probabilities, opinions } = ensemble
            .judge(&record)
            .cloned()
            .unwrap_or(Inference { probabilities: vec![0.5; 2], opinions: Vec::new() });
        ensemble.learn(&record, &opinions, class);
        (probabilities, class)
    };
    (0..count).map(lesson).collect()
}

#[test]
fn it_says_nothing_before_a_label_or_without_a_reading() {
    let mut ensemble = Ensemble::new(2, 2, 1 << 24, 1);
    let (some, none) = ([Reading::new(1.0), Reading::MISSING], [Reading::MISSING; 2]);
    ensemble.learn(&none, &[], Class(0));
    assert!(ensemble.judge(&some).is_none());
    ensemble.learn(&some, &[], Class(1));
    assert_eq!(likeliest(&ensemble.judge(&some).unwrap().probabilities), 1);
    assert!(ensemble.judge(&none).is_none());
}

#[test]
fn its_confidence_is_about_its_accuracy_at_any_noise() {
    for noise in [0.0, 0.1, 0.3] {
        let lessons =
            teach(&mut Ensemble::new(2, 2, 1 << 26, 1), &mut SeededRng::new(2), 6_000, noise);
        let mean = |of: fn(&[f32], Class) -> f32| {
            lessons[3_000..]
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
    teach(&mut saved, &mut SeededRng::new(2), 1_500, 0.1);
    copy_by_snapshot(&saved, &mut restored).unwrap();
    assert!(copy_by_snapshot(&saved, &mut Ensemble::new(3, 2, 1 << 20, 1)).is_err());
    assert!(
        teach(&mut saved, &mut SeededRng::new(3), 300, 0.1)
            == teach(&mut restored, &mut SeededRng::new(3), 300, 0.1)
    );
}

#[test]
fn on_pure_noise_it_stops_growing_within_its_memory_cap() {
    use fogline_core::snapshot::{Format, Stored};
    let max_bytes = 1 << 19;
    let mut ensemble = Ensemble::new(2, 2, max_bytes, 1);
    teach(&mut ensemble, &mut SeededRng::new(2), 3_000, 0.5);
    // A snapshot holds every node and example, in about as many bytes as memory does.
    let bytes = Format { name: "", version: 0 }.seal(&mut [], |out| ensemble.save(out));
    assert!((max_bytes / 8..max_bytes).contains(&bytes), "{bytes}");
}
