//! A model as a site's classifier: features in, and a probability for each class out.

use fogline_core::model::Model;

use super::OnnxError;
use super::network::OnnxModel;

/// How far rounding may take a probability past its range.
const SLACK: f32 = 1e-3;

/// A model whose output has been checked against what its site needs.
#[derive(Debug)]
pub struct Classifier {
    network: OnnxModel,
    answer: ClassifierOutput,
}

#[derive(Clone, Copy, Debug)]
enum ClassifierOutput {
    /// The output has a value for each class.
    Whole,
    /// Its only value is for the second of two classes.
    Second,
    /// Only the value at this place is wanted.
    One(usize),
}

impl Classifier {
    /// `scores` is the number of classes, or 1 for the chance of an incident.
    pub fn load(
        bytes: &[u8],
        model: &Model,
        inputs: usize,
        scores: usize,
    ) -> Result<Self, OnnxError> {
        let network = OnnxModel::load(bytes, model, inputs)?;
        let answer = match (scores, network.width()) {
            (1, _) => ClassifierOutput::One(network.place_of(model.class)?),
            (2, 1) => ClassifierOutput::Second,
            (classes, width) if classes == width => ClassifierOutput::Whole,
            (classes, width) => {
                return Err(OnnxError::Mismatch(format!(
                    "the model's output has a width of {width}, but the task has {classes} classes. \
                     It needs a probability for each, in the order of `classes`. Choose another with `output`"
                )));
            }
        };
        let mut classifier = Self { network, answer };
        // These need not be fair inputs, so only an answer that is plainly no probability counts.
        // A logit without a bias is 0 for zeros, and shows only on the second.
        let falling = (1..=inputs).map(|place| 1.0 / place as f32).collect();
        for row in [vec![0.0; inputs], falling] {
            if let Err(error @ OnnxError::Mismatch(_)) = classifier.scores(&row) {
                return Err(error);
            }
        }
        Ok(classifier)
    }

    /// The probabilities for a row of features.
    pub fn scores(&mut self, row: &[f32]) -> Result<Vec<f32>, OnnxError> {
        let values = self.network.outputs(row)?;
        if let Some(stray) = values.iter().find(|value| !(-SLACK..=1.0 + SLACK).contains(*value)) {
            return Err(OnnxError::Mismatch(format!(
                "the model gave {stray}, which is no probability. If its output is of logits, set logits = true"
            )));
        }
        let scores = match self.answer {
            ClassifierOutput::Whole => values,
            ClassifierOutput::Second => vec![1.0 - values[0], values[0]],
            ClassifierOutput::One(place) => vec![values[place]],
        };
        Ok(scores.into_iter().map(|score| score.clamp(0.0, 1.0)).collect())
    }
}
