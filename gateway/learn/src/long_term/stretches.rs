//! Groups examples into stretches: runs of one class in one subject's time.
//!
//! Neighbours in time are nearly the same example. So a stretch is held out whole, and a long one
//! counts for less than its length.

use super::examples::KeptExamples;

pub(super) const FOLDS: usize = 4;
/// Examples of one class that are further apart than this are of different stretches.
const MAX_GAP_SLOTS: u64 = 64;
/// Rows have an order if a neighbour is nearer than a stranger more often than chance gives, by
/// this many standard errors. It is high, since there may be hundreds of readings to ask.
const ORDER_EVIDENCE: f32 = 3.5;
const ORDER_PAIRS: usize = 512;

/// What lasts from one slot to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    None,
    OfReadings,
    OfClasses,
}

pub(super) struct Stretch {
    pub class: usize,
    /// The labelled records that its examples stand for.
    pub weight: f32,
    /// `None` if no other fold has its class, so that it is never held out.
    pub fold: Option<usize>,
    day: u64,
}

pub(super) struct Stretches {
    /// The examples' places, by subject and time.
    pub in_order: Vec<usize>,
    /// By example: its stretch's place.
    pub of_example: Vec<usize>,
    pub all: Vec<Stretch>,
    /// By class: the labelled records that its examples stand for.
    pub class_weights: Vec<f32>,
}

impl Stretches {
    /// Of the first `count` examples.
    pub fn of(examples: &KeptExamples, count: usize) -> Self {
        let mut in_order = Vec::from_iter(0..count);
        in_order.sort_by_key(|place| examples.positions[*place]);
        let (mut all, mut of_example) = (Vec::new(), vec![0; count]);
        let mut class_weights = vec![0.0; examples.shape.classes];
        let continues = |a: &usize, b: &usize| {
            are_near(examples, [*a, *b], MAX_GAP_SLOTS) && examples.class(*a) == examples.class(*b)
        };
        for run in in_order.chunk_by(continues) {
            run.iter().for_each(|place| of_example[*place] = all.len());
            let class = examples.class(run[0]).index();
            let weight = run.iter().map(|place| examples.weights[*place]).sum();
            class_weights[class] += weight;
            all.push(Stretch { class, weight, fold: None, day: examples.day(run[0]) });
        }
        assign_folds(&mut all, examples.shape.classes);
        Self { in_order, of_example, all, class_weights }
    }

    pub fn stretch(&self, example: usize) -> &Stretch {
        &self.all[self.of_example[example]]
    }

    /// What a labelled record of an example's stretch counts for. A class, and a stretch within it,
    /// count as the root of their length.
    pub fn worth(&self, example: usize) -> f32 {
        let Stretch { class, weight, .. } = self.stretch(example);
        1.0 / (self.class_weights[*class] * weight).sqrt()
    }

    /// Each example's chance of being in a sample of about `size`.
    pub fn chances(&self, examples: &KeptExamples, size: usize) -> Vec<f32> {
        let worth = |place: usize| examples.weights[place] * self.worth(place);
        let worths = Vec::from_iter((0..self.of_example.len()).map(worth));
        let mut falling = worths.clone();
        falling.sort_unstable_by(|a, b| b.total_cmp(a));
        // The worthiest are certain, and the rest share what room is left.
        let mut rest: f64 = falling.iter().copied().map(f64::from).sum();
        let mut scale = f32::MAX;
        for (certain, worth) in falling.iter().enumerate().take(size) {
            scale = ((size - certain) as f64 / rest.max(f64::MIN_POSITIVE)) as f32;
            if scale * worth <= 1.0 {
                break;
            }
            rest -= f64::from(*worth);
        }
        let scale = if worths.len() <= size { f32::MAX } else { scale };
        worths.iter().map(|worth| (worth * scale).min(1.0)).collect()
    }

    /// Finds in what neighbours in time are more alike than strangers.
    pub fn order(&self, examples: &KeptExamples) -> Order {
        let order = &self.in_order;
        let neighbours = (1..order.len()).step_by(order.len().div_ceil(ORDER_PAIRS).max(1));
        let neighbours =
            neighbours.filter(|it| are_near(examples, [order[it - 1], order[*it]], MAX_GAP_SLOTS));
        // A large prime scatters them.
        let stranger = |it: usize| order[it * 7_919 % order.len()];
        let triples = Vec::from_iter(neighbours.map(|it| [order[it], order[it - 1], stranger(it)]));
        let is_nearer = |distance: &dyn Fn(usize, usize) -> f32| {
            let [mut nearer, mut further] = [0.0_f32; 2];
            for &[own, neighbour, stranger] in &triples {
                let [near, far] = [neighbour, stranger].map(|other| distance(own, other));
                (nearer, further) =
                    (nearer + f32::from(near < far), further + f32::from(near > far));
            }
            nearer - further > ORDER_EVIDENCE * (nearer + further).sqrt()
        };
        let value = |place: usize, reading: usize| f32::from(examples.record(place)[reading]);
        let mut readings = 0..examples.shape.readings;
        if is_nearer(&|a, b| f32::from(examples.class(a) != examples.class(b))) {
            Order::OfClasses
        } else if readings.any(|it| is_nearer(&|a, b| (value(a, it) - value(b, it)).abs())) {
            Order::OfReadings
        } else {
            Order::None
        }
    }
}

fn are_near(examples: &KeptExamples, places: [usize; 2], slots: u64) -> bool {
    let [a, b] = places.map(|place| examples.positions[place]);
    a.subject == b.subject && b.slot - a.slot <= slots
}

/// Whole days take turns once there are enough. Until then each class's stretches do.
fn assign_folds(stretches: &mut [Stretch], classes: usize) {
    let mut days = Vec::from_iter(stretches.iter().map(|stretch| stretch.day));
    days.sort_unstable();
    days.dedup();
    let (mut earlier, mut folds_of_class) = (vec![0; classes], vec![0_u8; classes]);
    for Stretch { class, fold, day, .. } in &mut *stretches {
        let turn = match days.len() {
            ..FOLDS => *class + earlier[*class],
            _ => days.partition_point(|other| other < day),
        };
        earlier[*class] += 1;
        *fold = Some(turn % FOLDS);
        folds_of_class[*class] |= 1 << (turn % FOLDS);
    }
    for stretch in stretches.iter_mut().filter(|it| folds_of_class[it.class].count_ones() < 2) {
        stretch.fold = None;
    }
}
