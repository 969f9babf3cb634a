//! How a model does on labelled stretches that it was not trained on.

use fogline_core::learn::Class;
use fogline_learn::HeldOutScore;
use serde::{Deserialize, Serialize};

use crate::settings::Classes;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOut {
    /// The mean F1 of the classes whose score is known, but for one that is assumed.
    pub macro_f1: Option<f64>,
    pub classes: Vec<HeldOutClass>,
}

/// Its shares are `None` while they are not known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOutClass {
    pub class: String,
    pub stretches: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    /// Whether it is the `unlabelled` class, whose labels nobody need have given.
    pub assumed: bool,
}

/// To the digits that a sample of some thousands has.
fn rounded(share: Option<f32>) -> Option<f64> {
    share.map(|share| (1e3 * f64::from(share)).round() / 1e3)
}

impl HeldOut {
    /// `scores` are by class.
    pub fn new(scores: &[HeldOutScore], classes: &Classes, assumed: Option<Class>) -> Self {
        let is_assumed = |class: Class| assumed == Some(class);
        let named = || classes.iter().zip(scores);
        let given = named().filter(|((class, _), _)| !is_assumed(*class)).map(|(_, score)| *score);
        let of_class = |((class, name), score): ((Class, &str), &HeldOutScore)| HeldOutClass {
            class: name.to_owned(),
            stretches: score.stretches,
            precision: rounded(score.precision),
            recall: rounded(score.recall),
            f1: rounded(score.f1()),
            assumed: is_assumed(class),
        };
        Self {
            macro_f1: rounded(HeldOutScore::macro_f1(given)),
            classes: named().map(of_class).collect(),
        }
    }
}
