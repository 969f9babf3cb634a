//! The stored form of the learner of `votes`.

use fogline_core::snapshot::{Restored, require};
use fogline_learn::stored::Persistent;
use fogline_learn::{StoredEnsemble, StoredMixer};
use serde::{Deserialize, Serialize};

use super::VotesLearner;

#[derive(Serialize, Deserialize)]
pub struct StoredVotes<'a> {
    of_ballots: StoredEnsemble<'a>,
    of_fragments: StoredEnsemble<'a>,
    mixer: StoredMixer<'a>,
    /// Of the learner over the given models.
    lead: f32,
    allowance: u32,
}

impl Persistent for VotesLearner {
    type Stored<'a> = StoredVotes<'a>;

    fn to_stored(&self) -> StoredVotes<'_> {
        StoredVotes {
            of_ballots: self.of_ballots.to_stored(),
            of_fragments: self.of_fragments.to_stored(),
            mixer: self.mixer.to_stored(),
            lead: self.given_models.lead,
            allowance: self.allowance,
        }
    }

    fn restore(&mut self, stored: StoredVotes<'_>) -> Restored {
        require(stored.lead.is_finite())?;
        (self.given_models.lead, self.allowance) = (stored.lead, stored.allowance);
        self.of_ballots.restore(stored.of_ballots)?;
        self.of_fragments.restore(stored.of_fragments)?;
        self.mixer.restore(stored.mixer)
    }
}
