//! The two synthetic streams of the trouble-site papers, as CSV with the columns x0, x1, ... and class.

use std::f64::consts::TAU;

use fastrand::Rng;

fn csv(features: usize, rows: impl Iterator<Item = (Vec<f64>, usize)>) -> String {
    let header: String = (0..features).map(|feature| format!("x{feature},")).collect();
    let line = |(values, class): (Vec<f64>, usize)| {
        values.iter().map(|value| format!("{value:.6},")).collect::<String>()
            + &format!("{class}\n")
    };
    header + "class\n" + &rows.map(line).collect::<String>()
}

/// Draws from the second of two streams ever more often, half the time at its draw number `middle`.
struct Mix {
    middle: f64,
    draws: f64,
}

impl Mix {
    fn side(&mut self, rng: &mut Rng) -> usize {
        self.draws += 1.0;
        usize::from(
            rng.f64() < 1.0 / (1.0 + libm::exp(-4.0 * (self.draws - self.middle) / 10_000.0)),
        )
    }
}

/// SEA-G: a threshold on x0 + x1 that drifts gradually through four values, with a tenth of the labels flipped.
pub(crate) fn sea(seed: u64) -> String {
    const THRESHOLDS: [[f64; 2]; 2] = [[8.0, 9.0], [7.0, 9.5]];
    let mut rng = Rng::with_seed(seed);
    let [mut outer, first, second] =
        [50_000.0, 25_000.0, 25_000.0].map(|middle| Mix { middle, draws: 0.0 });
    let mut inner = [first, second];
    let row = |_| {
        let half = outer.side(&mut rng);
        let threshold = THRESHOLDS[half][inner[half].side(&mut rng)];
        let values: Vec<f64> = (0..3).map(|_| 10.0 * rng.f64()).collect();
        let class = (values[0] + values[1] > threshold) != (rng.f64() < 0.1);
        (values, usize::from(class))
    };
    csv(3, (0..100_000).map(row))
}

struct Centroid {
    centre: Vec<f64>,
    velocity: Vec<f64>,
    class: usize,
    weight: f64,
    spread: f64,
}

fn direction(rng: &mut Rng, length: f64) -> Vec<f64> {
    let parts: Vec<f64> = (0..10).map(|_| 2.0 * rng.f64() - 1.0).collect();
    let norm = parts.iter().map(|part| part * part).sum::<f64>().sqrt();
    parts.iter().map(|part| part * length / norm).collect()
}

/// RBF-M: 50 clouds of 5 classes, whose centres wander inside the unit cube of 10 dimensions.
pub(crate) fn rbf(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let centroid = |_| Centroid {
        centre: (0..10).map(|_| rng.f64()).collect(),
        velocity: direction(&mut rng, 0.0001),
        class: rng.u8(..5).into(),
        weight: rng.f64(),
        spread: rng.f64(),
    };
    let mut centroids: Vec<_> = (0..50).map(centroid).collect();
    let total: f64 = centroids.iter().map(|centroid| centroid.weight).sum();
    let row = |_| {
        for (place, speed) in centroids
            .iter_mut()
            .flat_map(|centroid| centroid.centre.iter_mut().zip(&mut centroid.velocity))
        {
            if !(0.0..=1.0).contains(&(*place + *speed)) {
                *speed = -*speed;
            }
            *place += *speed;
        }
        let mut left = total * rng.f64();
        let is_drawn = |centroid: &&Centroid| {
            left -= centroid.weight;
            left < 0.0
        };
        let drawn = centroids.iter().find(is_drawn).unwrap_or(&centroids[0]);
        let normal = (-2.0 * libm::log(1.0 - rng.f64())).sqrt() * libm::cos(TAU * rng.f64());
        let offset = direction(&mut rng, normal * drawn.spread);
        (
            drawn.centre.iter().zip(offset).map(|(centre, offset)| centre + offset).collect(),
            drawn.class,
        )
    };
    csv(10, (0..50_000).map(row))
}
