//! The examples on which a node's candidate cuts are judged.
//!
//! They are seated by class, and a feature's values are copied into a row. A cut is then judged by
//! counting along that row, which the compiler does with vector instructions.

use super::cut::Cut;
use super::memory::{Example, Memory};
use super::tree::Shape;

pub(super) struct Jury {
    jurors: Vec<Example>,
    /// How many there are of each class that has any.
    benches: Vec<usize>,
    /// Scratch: each class's next seat.
    seats: Vec<usize>,
    /// The features that have been asked about, and a row of values for each.
    features: Vec<usize>,
    values: Vec<f32>,
}

impl Jury {
    pub const MOST: usize = 256;

    pub fn new(shape: Shape) -> Self {
        Self {
            jurors: Vec::new(),
            benches: Vec::new(),
            seats: vec![0; shape.classes],
            features: Vec::new(),
            values: Vec::new(),
        }
    }

    /// Takes examples at even steps.
    pub fn summon(&mut self, examples: &[Example]) {
        let summoned = examples.iter().step_by(examples.len().div_ceil(Self::MOST));
        self.seats.fill(0);
        summoned.clone().for_each(|juror| self.seats[juror.class.index()] += 1);
        self.benches.clear();
        self.benches.extend(self.seats.iter().filter(|count| **count > 0));
        let seated =
            self.seats.iter_mut().fold(0, |first, seat| first + std::mem::replace(seat, first));
        self.jurors.resize(seated, examples[0]);
        for &juror in summoned {
            let seat = &mut self.seats[juror.class.index()];
            self.jurors[*seat] = juror;
            *seat += 1;
        }
        self.features.clear();
        self.values.clear();
    }

    /// A cut, and the Gini impurity that it removes. Missing values gain nothing.
    pub fn judge(&mut self, memory: &Memory, feature: usize, threshold: f32) -> (Cut, f32) {
        let row = self.features.iter().position(|known| *known == feature).unwrap_or_else(|| {
            self.values.extend(self.jurors.iter().map(|&juror| memory.value(juror, feature)));
            self.features.push(feature);
            self.features.len() - 1
        });
        let mut values = &self.values[row * self.jurors.len()..];
        let (mut sizes, mut squares) = ([0; 3], [0; 3]);
        for &bench in &self.benches {
            let (mut below, mut above) = (0, 0);
            for &value in values.split_off(..bench).unwrap_or_default() {
                below += u32::from(value <= threshold);
                above += u32::from(value > threshold);
            }
            for (part, count) in [below, above, below + above].into_iter().enumerate() {
                sizes[part] += count;
                squares[part] += count * count;
            }
        }
        let [below, above, whole] =
            [0, 1, 2].map(|part| squares[part] as f32 / sizes[part].max(1) as f32);
        let cut = Cut { feature, threshold, missing_is_above: sizes[1] > sizes[0] };
        (cut, (below + above - whole) / self.jurors.len() as f32)
    }
}
