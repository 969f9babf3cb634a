//! What a fusion task's engines show of themselves.

use std::ops::Range;

use fogline_core::{Key, Reading};
use fogline_learn::{Ensemble, LabelledSample};

use super::records::RecentRecord;
use super::room::SlotRoom;
use crate::kinds::fusion::methods::Learner;
use crate::kinds::fusion::models::Model;
use crate::kinds::fusion::room::InspectRoom;
use crate::task::{PastDecision, PastDecisions, SiteVote};

/// Sites that send readings do not vote, so each gets the class that its readings alone point to.
pub(crate) fn votes_from_readings(
    ensemble: &Ensemble,
    columns: &[Range<usize>],
    record: &[Reading],
) -> Vec<SiteVote> {
    let site_vote = |own: &Range<usize>| {
        SiteVote::of(ensemble.vote_on(record, own.clone()), &record[own.clone()])
    };
    columns.iter().map(site_vote).collect()
}

impl<L: Learner> SlotRoom<L> {
    fn past_of(&self, key: Key, record: &RecentRecord<L::Memo>) -> PastDecision {
        PastDecision::new(key, self.about_us(key..key.next()).start, record.prediction)
    }
}

impl<L: Learner> InspectRoom for SlotRoom<L> {
    fn past(&self, during_us: Range<u64>) -> PastDecisions<'_> {
        let records = self.recent.within(self.keys_about(during_us)).rev();
        Box::new(records.map(|(key, record)| self.past_of(key, &record)))
    }

    fn site_votes(&self, key: Key, model: &Model) -> Option<(PastDecision, Vec<SiteVote>)> {
        let record = self.recent.get(key)?;
        // A report that came after the decision is not behind it.
        let received =
            |site| self.inbox.received(site, key, true).filter(|_| record.was_present(site));
        let reports = Vec::from_iter(self.sites().map(received));
        let mut site_votes = self.learner.site_votes(model, &record.memo, &reports);
        for (site, site_vote) in self.sites().zip(&mut site_votes) {
            site_vote.is_missing = !record.was_present(site);
        }
        Some((self.past_of(key, &record), site_votes))
    }

    fn examples(&self, model: &Model) -> LabelledSample {
        let records = self.recent.within(Key(0)..Key(u64::MAX)).rev();
        self.learner.sample(model, records.filter_map(|(_, it)| Some((it.memo, it.taught?))))
    }
}
