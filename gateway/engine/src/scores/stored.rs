//! The stored forms of predictions and baselines.

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_core::snapshot::Restored;
use fogline_learn::stored::{Count, Persistent};
use serde::{Deserialize, Serialize};

use super::{Baselines, Prediction};

/// From the highest byte down: the class, the confidence in percent, the majority class and the
/// last label. 255 stands for none.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct StoredPrediction(pub(super) u32);

impl From<Prediction> for StoredPrediction {
    fn from(Prediction { class, percent, majority, last_label }: Prediction) -> Self {
        Self(u32::from_be_bytes([class, percent, majority, last_label]))
    }
}

impl From<StoredPrediction> for Prediction {
    fn from(stored: StoredPrediction) -> Self {
        let [class, percent, majority, last_label] = stored.0.to_be_bytes();
        Self { class, percent, majority, last_label }
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredBaselines {
    labels_by_class: Vec<Count>,
    last_label: Option<u8>,
    last_key: u64,
}

impl Persistent for Baselines {
    type Stored<'a> = StoredBaselines;

    fn to_stored(&self) -> StoredBaselines {
        StoredBaselines {
            labels_by_class: self.labels_by_class.iter().copied().map(Count).collect(),
            last_label: self.last_label.map(|class| class.0),
            last_key: self.last_key.0,
        }
    }

    fn restore(&mut self, stored: StoredBaselines) -> Restored {
        *self = Self {
            labels_by_class: stored.labels_by_class.iter().map(|count| count.0).collect(),
            last_label: stored.last_label.map(Class),
            last_key: Key(stored.last_key),
        };
        Ok(())
    }
}
