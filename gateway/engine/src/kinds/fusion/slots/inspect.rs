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
use crate::task::{Context, Inspect, PastDecision, PastDecisions, SiteVote, TroubleSiteInfo};

impl<R: InspectRoom> Inspect for R {
    fn records(&self, _: usize, during_us: Range<u64>) -> PastDecisions<'_> {
        self.past(during_us)
    }

    fn explain(&self, _: usize, key: Key) -> Option<(PastDecision, Vec<SiteVote>)> {
        self.voices(key, self)
    }

    fn sample(&self, _: usize) -> Option<LabelledSample> {
        Some(self.lessons())
    }

    fn trouble_sites(&self, _: usize) -> Vec<TroubleSiteInfo> {
        self.graph()
    }
}

/// Sites that send readings do not vote, so each gets the class that its readings alone point to.
pub(crate) fn voices_of_readings(
    ensemble: &Ensemble,
    columns: &[Range<usize>],
    record: &[Reading],
) -> Vec<SiteVote> {
    let voice = |own: &Range<usize>| {
        SiteVote::of(ensemble.vote_on(record, own.clone()), &record[own.clone()])
    };
    columns.iter().map(voice).collect()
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
        self.guesser.reveal(key, self.schedule.slot_at(context.now.unix_us), labels);
        let said = record.said.filter(|_| !self.history.is_shelved(key));
        if let Some((monitor, said)) = context.monitor().zip(said) {
            let (decider, unix_us) = (self.seating.place, self.about_us(key));
            monitor.handle_relabelled(LabelChange { decider, key, unix_us, said, labels });
        }
    }
}
