//! `codes`, `delta` and `raw`: the gateway holds every site's readings, and one ensemble decides.
//!
//! They differ only in when a site reports. Under `codes` the gateway steers that.

mod deadbands;
mod kept;
mod stored;

use std::ops::Range;

use fogline_core::Key;
use fogline_core::kinds::fusion::{Down, EXACT_WIDTH, Up};
use fogline_core::learn::{Class, Vote};
use fogline_learn::{Inference, LabelledSample};

use self::deadbands::Deadbands;
use self::kept::{Code, Opinions};
use super::{Downlink, Learner, LearnerAnswer, Reports, assemble};
use crate::devices::Rejection;
use crate::kinds::fusion::models::Model;
use crate::kinds::fusion::settings::{FusionMethod, FusionSettings};
use crate::kinds::fusion::slots::votes_from_readings;
use crate::task::SiteVote;

/// What a message weighs beside its code, within a packet.
const MESSAGE_BYTES: usize = 5;
/// More than any packet weighs beside its messages, even with the longest names.
const PACKET_BYTES: usize = 200;

pub(crate) struct CodesLearner {
    /// Each site's place in a record.
    columns: Vec<Range<usize>>,
    steers: bool,
    deadbands: Deadbands,
    /// The bytes that each site has saved against `raw`. Feedback is paid from them, so that
    /// `codes` never costs more.
    savings: Box<[usize]>,
}

impl CodesLearner {
    pub fn new(settings: &FusionSettings, seed: u64) -> Self {
        Self {
            columns: settings.columns(),
            steers: settings.method == FusionMethod::Codes,
            deadbands: Deadbands::new(settings.width(), seed),
            savings: vec![0; settings.sites.len()].into(),
        }
    }

    fn count_savings(&mut self, reports: &Reports<Code>) {
        for ((savings, columns), received) in
            self.savings.iter_mut().zip(&self.columns).zip(reports)
        {
            let Some(received) = received else { continue };
            let sent = if received.is_fresh { MESSAGE_BYTES + received.report.bytes() } else { 0 };
            let saved = (MESSAGE_BYTES + EXACT_WIDTH * columns.len()).saturating_sub(sent);
            *savings = (*savings + saved).min(2 * feedback_bytes(columns));
        }
    }

    fn revise_deadbands(&mut self, sites: &mut Downlink<'_, '_>) {
        for (site, (savings, columns)) in self.savings.iter_mut().zip(&self.columns).enumerate() {
            if let Some(left) = savings.checked_sub(feedback_bytes(columns))
                && let Some(levels) = self.deadbands.revise(columns.clone())
            {
                *savings = left;
                sites.send(site, |seat| Down::Deadbands { seat, levels });
            }
        }
    }
}

fn feedback_bytes(columns: &Range<usize>) -> usize {
    PACKET_BYTES + columns.len()
}

impl Learner for CodesLearner {
    type Report = Code;
    type Memo = Opinions;

    fn read(&mut self, site: usize, _: Key, message: &Up<'_>) -> Result<Option<Code>, Rejection> {
        let Up::Readings { code, .. } = *message else { return Err(Rejection::Malformed) };
        Code::read(code, self.columns[site].len()).map(Some).ok_or(Rejection::Malformed)
    }

    fn send_settings(&self, site: usize, sites: &mut Downlink<'_, '_>) {
        if let Some(levels) = self.deadbands.revised(self.columns[site].clone()) {
            sites.send(site, |seat| Down::Deadbands { seat, levels });
        }
    }

    fn decide(
        &mut self,
        model: &mut Model,
        reports: &Reports<Code>,
        sites: &mut Downlink<'_, '_>,
    ) -> LearnerAnswer<Opinions> {
        let mut record = assemble(&self.columns, reports);
        let answer = answer(model.predict(0, &record));
        if self.steers {
            self.count_savings(reports);
            if self.deadbands.observe(model.ensemble_mut(0), &mut record, answer.vote.is_some()) {
                self.revise_deadbands(sites);
            }
        }
        answer
    }

    fn decide_late(&self, model: &mut Model, reports: &Reports<Code>) -> LearnerAnswer<Opinions> {
        answer(model.predict(0, &assemble(&self.columns, reports)))
    }

    fn learn(
        &mut self,
        model: &mut Model,
        opinions: Opinions,
        reports: &Reports<Code>,
        class: Class,
        _: &mut Downlink<'_, '_>,
    ) {
        model.learn(0, &assemble(&self.columns, reports), &opinions.probabilities(), class);
    }

    fn site_votes(&self, model: &Model, _: &Opinions, reports: &Reports<Code>) -> Vec<SiteVote> {
        votes_from_readings(model.ensemble(0), &self.columns, &assemble(&self.columns, reports))
    }

    fn sample(&self, model: &Model, _: impl Iterator<Item = (Opinions, Class)>) -> LabelledSample {
        LabelledSample::of(&self.columns, model.ensemble(0).examples())
    }
}

fn answer(inference: Option<&Inference>) -> LearnerAnswer<Opinions> {
    LearnerAnswer {
        vote: inference.and_then(|inference| Vote::from_scores(&inference.probabilities)),
        memo: inference.map(|inference| Opinions::of(&inference.opinions)).unwrap_or_default(),
        effort: None,
    }
}
