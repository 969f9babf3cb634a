//! The stored form of the learner of `votes`.

use fogline_core::snapshot::{Restored, require};
use fogline_learn::StoredMixer;
use fogline_learn::stored::Persistent;
use serde::{Deserialize, Serialize};

use super::VotesLearner;

#[derive(Serialize, Deserialize)]
pub struct StoredVotes<'a> {
    mixer: StoredMixer<'a>,
    /// Of the learner over the given models.
    lead: f32,
    allowance: u32,
}

impl Persistent for VotesLearner {
    type Stored<'a> = StoredVotes<'a>;

    fn to_stored(&self) -> StoredVotes<'_> {
        StoredVotes {
            mixer: self.mixer.to_stored(),
            lead: self.given_models.lead,
            allowance: self.allowance,
        }
    }

    fn restore(&mut self, stored: StoredVotes<'_>) -> Restored {
        require(stored.lead.is_finite())?;
        (self.given_models.lead, self.allowance) = (stored.lead, stored.allowance);
        self.mixer.restore(stored.mixer)
    }
}
