//! What a room with ids shows of its parts. A part's time is that of its first report.

use std::ops::Range;

use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_learn::LabelledSample;

use super::parts::Part;
use super::room::IdRoom;
use crate::kinds::fusion::room::InspectRoom;
use crate::kinds::fusion::slots::votes_from_readings;
use crate::scores::LabelChange;
use crate::task::{Context, PastDecision, PastDecisions, SiteVote};

impl IdRoom {
    fn past_of(&self, part: &Part) -> Option<PastDecision> {
        Some(PastDecision::new(
            part.id,
            self.schedule.start_us(part.slot),
            part.prediction?,
            part.mark,
        ))
    }

    /// A decided part's label was `before`, and may be another now.
    pub(super) fn note_label(
        &mut self,
        serial: usize,
        before: Option<Class>,
        context: &mut Context<'_>,
    ) {
        let Some(part) = self.parts.get(serial).filter(|part| part.mark.class() != before) else {
            return;
        };
        let labels = [before, part.mark.class()];
        self.baselines.reveal(part.slot, self.schedule.slot_at(context.now.unix_us), labels);
        if let Some((monitor, PastDecision { key, unix_us, prediction, .. })) =
            context.monitor().zip(self.past_of(part))
        {
            let subject = self.layout.place;
            monitor.handle_label_change(LabelChange { subject, key, unix_us, prediction, labels });
        }
    }
}

impl InspectRoom for IdRoom {
    fn past(&self, during_us: Range<u64>) -> PastDecisions<'_> {
        let slot = |unix_us: u64| Key(unix_us.div_ceil(self.schedule.period_us));
        let parts = self.parts.newest_first(slot(during_us.start)..slot(during_us.end));
        Box::new(parts.filter_map(|part| self.past_of(part)))
    }

    fn site_votes(&self, id: Key, shared: &Self) -> Option<(PastDecision, Vec<SiteVote>)> {
        let part = self.parts.get(self.parts.find(id)?)?;
        let mut site_votes = votes_from_readings(&shared.ensemble, &self.columns, &part.readings);
        site_votes
            .iter_mut()
            .zip(&part.is_reported)
            .for_each(|(site_vote, is_in)| site_vote.is_missing = !is_in);
        Some((self.past_of(part)?, site_votes))
    }

    fn examples(&self) -> LabelledSample {
        LabelledSample::of(&self.columns, self.ensemble.examples())
    }
}
