//! `codes`, `delta` and `raw`: the gateway holds every site's readings, and one ensemble decides.
//!
//! They differ only in when a site speaks. Under `codes` the gateway steers that.

mod deadbands;
mod kept;

use std::ops::Range;

use fogline_core::kinds::fusion::{Down, EXACT_WIDTH, Up};
use fogline_core::learn::{Class, Vote};
use fogline_core::{Key, stored};
use fogline_learn::{Ensemble, LabelledSample};

use self::deadbands::Deadbands;
use self::kept::{Code, Opinions};
use super::{Downlink, Learner, LearnerAnswer, Reports, assemble};
use crate::devices::Rejection;
use crate::kinds::fusion::carryover::NamedExamples;
use crate::kinds::fusion::settings::{FusionMethod, FusionSettings};
use crate::kinds::fusion::slots::voices_of_readings;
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

stored!(CodesLearner { ensemble, deadbands, savings });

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

    fn book_savings(&mut self, reports: &Reports<Code>) {
        for ((savings, columns), heard) in self.savings.iter_mut().zip(&self.columns).zip(reports) {
            let Some(heard) = heard else { continue };
            let sent = if heard.is_fresh { MESSAGE_BYTES + heard.report.bytes() } else { 0 };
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
                sites.tell(site, |seat| Down::Deadbands { seat, levels });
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

    fn greet(&self, site: usize, sites: &mut Downlink<'_, '_>) {
        if let Some(levels) = self.deadbands.revised(self.columns[site].clone()) {
            sites.tell(site, |seat| Down::Deadbands { seat, levels });
        }
    }

    fn decide(
        &mut self,
        reports: &Reports<Code>,
        sites: &mut Downlink<'_, '_>,
    ) -> LearnerAnswer<Opinions> {
        let mut record = assemble(&self.columns, reports);
        let judgement = self.ensemble.judge(&record);
        let is_judged = judgement.is_some();
        let vote = judgement.and_then(|judgement| Vote::from_scores(&judgement.probabilities));
        let memo = judgement.map(|judgement| Opinions::of(&judgement.opinions)).unwrap_or_default();
        if self.steers {
            self.book_savings(reports);
            if self.deadbands.observe(&mut self.ensemble, &mut record, is_judged) {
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

    fn voices(&self, _: &Opinions, reports: &Reports<Code>) -> Vec<SiteVote> {
        voices_of_readings(&self.ensemble, &self.columns, &assemble(&self.columns, reports))
    }

    fn sample(&self, _: impl Iterator<Item = (Opinions, Class)>) -> LabelledSample {
        LabelledSample::of(&self.columns, self.ensemble.examples())
    }

    fn swap_model(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.ensemble, &mut other.ensemble);
    }

    fn lessons(&self) -> Vec<NamedExamples> {
        vec![NamedExamples::of(&self.ensemble, &self.features)]
    }

    fn relearn(&mut self, lessons: &[NamedExamples]) -> Vec<Class> {
        NamedExamples::teach(lessons, &mut self.ensemble, &self.features)
    }
}
