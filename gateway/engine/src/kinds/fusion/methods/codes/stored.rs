//! The stored form of the learner of `codes`, `delta` and `raw`.

use fogline_core::snapshot::Restored;
use fogline_learn::stored::{
    CoreState, Count, Packed, Persistent, StoredRng, overwrite, restore_each,
};
use serde::{Deserialize, Serialize};

use super::CodesLearner;
use super::deadbands::Deadbands;

#[derive(Serialize, Deserialize)]
pub struct StoredCodes<'a> {
    deadbands: StoredDeadbands<'a>,
    savings: Vec<Count<usize>>,
    #[serde(default)]
    trackers: [Vec<(u64, CoreState)>; 2],
    #[serde(default)]
    checks: Vec<CoreState>,
    hysteresis: Option<CoreState>,
}

impl Persistent for CodesLearner {
    type Stored<'a> = StoredCodes<'a>;

    fn to_stored(&self) -> StoredCodes<'_> {
        StoredCodes {
            deadbands: self.deadbands.to_stored(),
            savings: self.savings.iter().copied().map(Count).collect(),
            trackers: self.trackers.each_ref().map(Persistent::to_stored),
            checks: self.checks.to_stored(),
            hysteresis: Some(CoreState::of(&self.hysteresis)),
        }
    }

    fn restore(&mut self, stored: StoredCodes<'_>) -> Restored {
        self.deadbands.restore(stored.deadbands)?;
        restore_each(&mut self.trackers, stored.trackers)?;
        self.checks.restore(stored.checks)?;
        stored.hysteresis.map_or(Ok(()), |it| it.restore_into(&mut self.hysteresis))?;
        overwrite(&mut self.savings, stored.savings.iter().map(|bytes| bytes.0))
    }
}

#[derive(Serialize, Deserialize)]
pub struct StoredDeadbands<'a> {
    spreads: CoreState,
    base: f32,
    offsets: Packed<'a, f32>,
    levels: Packed<'a, u8>,
    records: Count,
    rng: StoredRng,
}

impl Persistent for Deadbands {
    type Stored<'a> = StoredDeadbands<'a>;

    fn to_stored(&self) -> StoredDeadbands<'_> {
        StoredDeadbands {
            spreads: CoreState::of(&*self.spreads),
            base: self.base,
            offsets: Packed::of(&self.offsets),
            levels: Packed::of(&self.levels),
            records: Count(self.records),
            rng: self.rng.to_stored(),
        }
    }

    fn restore(&mut self, stored: StoredDeadbands<'_>) -> Restored {
        (self.base, self.records) = (stored.base, stored.records.0);
        stored.spreads.restore_into(&mut *self.spreads)?;
        overwrite(&mut self.offsets, stored.offsets.into_vec())?;
        overwrite(&mut self.levels, stored.levels.into_vec())?;
        self.rng.restore(stored.rng)
    }
}
