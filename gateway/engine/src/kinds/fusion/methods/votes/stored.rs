//! The stored form of the learner of `votes`.

use fogline_core::snapshot::{Restored, require};
use fogline_learn::StoredMixer;
use fogline_learn::stored::{CoreState, Persistent};
use serde::{Deserialize, Serialize};

use super::VotesLearner;

#[derive(Serialize, Deserialize)]
pub struct StoredVotes<'a> {
    mixer: StoredMixer<'a>,
    /// Of the learner over the given models.
    lead: f32,
    allowance: u32,
    hysteresis: Option<CoreState>,
}

impl Persistent for VotesLearner {
    type Stored<'a> = StoredVotes<'a>;

    fn to_stored(&self) -> StoredVotes<'_> {
        StoredVotes {
            mixer: self.mixer.to_stored(),
            lead: self.given_models.lead,
            allowance: self.allowance,
            hysteresis: Some(CoreState::of(&self.hysteresis)),
        }
    }

    fn restore(&mut self, stored: StoredVotes<'_>) -> Restored {
        require(stored.lead.is_finite())?;
        (self.given_models.lead, self.allowance) = (stored.lead, stored.allowance);
        stored.hysteresis.map_or(Ok(()), |it| it.restore_into(&mut self.hysteresis))?;
        self.mixer.restore(stored.mixer)
    }
}
