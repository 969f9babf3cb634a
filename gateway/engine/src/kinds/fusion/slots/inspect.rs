//! What a fusion task's engines show of themselves.

use std::ops::Range;

use fogline_core::learn::Class;
use fogline_core::{Key, Reading};
use fogline_learn::{Ensemble, LabelledSample};

use super::records::KeptRecord;
use super::room::SlotRoom;
use crate::kinds::fusion::methods::Learner;
use crate::kinds::fusion::room::InspectRoom;
use crate::scores::LabelChange;
use crate::task::{Context, PastDecision, PastDecisions, SiteVote};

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
    pub fn about_us(&self, key: Key) -> u64 {
        self.schedule.start_us(Key(key.0.saturating_add(self.horizon_slots)))
    }

    /// A record had the label `before`, and may now have another.
    pub(super) fn note_label(
        &mut self,
        key: Key,
        record: &KeptRecord<L::Memo>,
        before: Option<Class>,
        context: &mut Context<'_>,
    ) {
        let labels = [before, record.mark.class()];
        if labels[0] == labels[1] {
            return;
        }
        self.baselines.reveal(key, self.schedule.slot_at(context.now.unix_us), labels);
        let prediction = record.prediction.filter(|_| !self.history.is_future(key));
        if let Some((monitor, prediction)) = context.monitor().zip(prediction) {
            let (subject, unix_us) = (self.layout.place, self.about_us(key));
            monitor.handle_label_change(LabelChange { subject, key, unix_us, prediction, labels });
        }
    }
}

impl<L: Learner> InspectRoom for SlotRoom<L> {
    fn past(&self, during_us: Range<u64>) -> PastDecisions<'_> {
        let key = |unix_us: u64| {
            Key(unix_us.div_ceil(self.schedule.period_us).saturating_sub(self.horizon_slots))
        };
        let records = self.history.newest_first(key(during_us.start)..key(during_us.end));
        Box::new(records.filter_map(|(key, kept)| {
            Some(PastDecision::new(key, self.about_us(key), kept.prediction?, kept.mark))
        }))
    }

    fn site_votes(&self, key: Key, shared: &Self) -> Option<(PastDecision, Vec<SiteVote>)> {
        let kept = self.history.get(key)?;
        let past = PastDecision::new(key, self.about_us(key), kept.prediction?, kept.mark);
        let sites = 0..self.layout.addresses.len();
        // A report that came after the decision is not behind it.
        let received =
            |site| self.inbox.received(site, key, true).filter(|_| kept.was_present(site));
        let mut site_votes =
            shared.learner.site_votes(&kept.memo, &Vec::from_iter(sites.clone().map(received)));
        sites
            .zip(&mut site_votes)
            .for_each(|(site, site_vote)| site_vote.is_missing = !kept.was_present(site));
        Some((past, site_votes))
    }

    fn examples(&self) -> LabelledSample {
        let records = self.history.newest_first(Key(0)..Key(u64::MAX));
        self.learner.sample(records.filter_map(|(_, kept)| Some((kept.memo, kept.mark.class()?))))
    }
}
