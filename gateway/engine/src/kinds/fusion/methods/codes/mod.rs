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
use fogline_learn::{Ensemble, LabelledSample};

use self::deadbands::Deadbands;
use self::kept::{Code, Opinions};
use super::{Downlink, Learner, LearnerAnswer, Reports, assemble};
use crate::devices::Rejection;
use crate::kinds::fusion::carryover::NamedExamples;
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
    features: Vec<String>,
    steers: bool,
    ensemble: Ensemble,
    deadbands: Deadbands,
    /// The bytes that each site has saved against `raw`. Feedback is paid from them, so that
    /// `codes` never costs more.
    savings: Box<[usize]>,
}

impl CodesLearner {
    pub fn new(settings: &FusionSettings, seed: u64) -> Self {
        Self {
            columns: settings.columns(),
            features: settings.features().collect(),
            steers: settings.method == FusionMethod::Codes,
            ensemble: Ensemble::new(
                settings.width(),
                settings.classes.len(),
                settings.memory_bytes,
                seed,
            ),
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
        reports: &Reports<Code>,
        sites: &mut Downlink<'_, '_>,
    ) -> LearnerAnswer<Opinions> {
        let mut record = assemble(&self.columns, reports);
        let inference = self.ensemble.predict(&record);
        let is_predicted = inference.is_some();
        let vote = inference.and_then(|inference| Vote::from_scores(&inference.probabilities));
        let memo = inference.map(|inference| Opinions::of(&inference.opinions)).unwrap_or_default();
        if self.steers {
            self.count_savings(reports);
            if self.deadbands.observe(&mut self.ensemble, &mut record, is_predicted) {
                self.revise_deadbands(sites);
            }
        }
        LearnerAnswer { vote, memo, effort: None }
    }

    fn learn(
        &mut self,
        opinions: Opinions,
        reports: &Reports<Code>,
        class: Class,
        _: &mut Downlink<'_, '_>,
    ) {
        self.ensemble.learn(&assemble(&self.columns, reports), &opinions.probabilities(), class);
    }

    fn site_votes(&self, _: &Opinions, reports: &Reports<Code>) -> Vec<SiteVote> {
        votes_from_readings(&self.ensemble, &self.columns, &assemble(&self.columns, reports))
    }

    fn sample(&self, _: impl Iterator<Item = (Opinions, Class)>) -> LabelledSample {
        LabelledSample::of(&self.columns, self.ensemble.examples())
    }

    fn swap_model(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.ensemble, &mut other.ensemble);
    }

    fn examples(&self) -> Vec<NamedExamples> {
        vec![NamedExamples::of(&self.ensemble, &self.features)]
    }

    fn retrain(&mut self, examples: &[NamedExamples]) -> Vec<Class> {
        NamedExamples::train(examples, &mut self.ensemble, &self.features)
    }
}
