//! What a room with ids shows of its parts. A part's time is that of its first report.

use std::ops::Range;

use fogline_core::Key;
use fogline_learn::LabelledSample;

use super::parts::Part;
use super::room::IdRoom;
use crate::kinds::fusion::models::Model;
use crate::kinds::fusion::room::InspectRoom;
use crate::kinds::fusion::slots::votes_from_readings;
use crate::task::{PastDecision, PastDecisions, SiteVote};

impl Part {
    fn past(&self) -> Option<PastDecision> {
        Some(PastDecision::new(self.id, self.at_us, self.prediction?))
    }
}

impl InspectRoom for IdRoom {
    fn past(&self, during_us: Range<u64>) -> PastDecisions<'_> {
        Box::new(self.parts.within(during_us).rev().filter_map(Part::past))
    }

    fn site_votes(&self, id: Key, model: &Model) -> Option<(PastDecision, Vec<SiteVote>)> {
        let part = self.parts.get(self.parts.find(id)?)?;
        let columns = if part.readings.is_empty() { &[][..] } else { &self.columns };
        let mut site_votes = votes_from_readings(model.ensemble(0), columns, &part.readings);
        site_votes
            .iter_mut()
            .zip(&part.is_reported)
            .for_each(|(site_vote, is_in)| site_vote.is_missing = !is_in);
        Some((part.past()?, site_votes))
    }

    fn examples(&self, model: &Model) -> LabelledSample {
        LabelledSample::of(&self.columns, model.ensemble(0))
    }
}
