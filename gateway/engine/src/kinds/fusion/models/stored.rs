//! The stored form of a task's models. One that stands in for another is not stored.

use fogline_core::snapshot::{Restored, require};
use fogline_learn::StoredEnsemble;
use fogline_learn::stored::{Count, List, Persistent, overwrite, restore_each};
use serde::{Deserialize, Serialize};

use super::{Model, Models};

#[derive(Serialize, Deserialize)]
pub struct StoredModel<'a> {
    ensembles: Vec<StoredEnsemble<'a>>,
    labels_by_class: Vec<Count>,
    is_stale: bool,
    amended_records: Count,
}

impl Persistent for Model {
    type Stored<'a> = StoredModel<'a>;

    fn to_stored(&self) -> StoredModel<'_> {
        StoredModel {
            ensembles: self.predictors.iter().map(|it| it.ensemble.to_stored()).collect(),
            labels_by_class: self.labels_by_class.iter().copied().map(Count).collect(),
            is_stale: self.is_behind(),
            amended_records: Count(self.amended_records),
        }
    }

    fn restore(&mut self, stored: StoredModel<'_>) -> Restored {
        require(stored.ensembles.len() == self.predictors.len())?;
        let mut ensembles = self.predictors.iter_mut().zip(stored.ensembles);
        ensembles.try_for_each(|(predictor, stored)| predictor.ensemble.restore(stored))?;
        self.amended_records = stored.amended_records.0;
        if stored.is_stale {
            self.invalidate();
        }
        overwrite(&mut self.labels_by_class, stored.labels_by_class.iter().map(|count| count.0))
    }
}

impl Persistent for Models {
    type Stored<'a> = List<'a, StoredModel<'a>>;

    fn to_stored(&self) -> Self::Stored<'_> {
        List::of(self.models.iter().map(Model::to_stored))
    }

    fn restore(&mut self, stored: Self::Stored<'_>) -> Restored {
        restore_each(&mut self.models, stored)
    }
}
