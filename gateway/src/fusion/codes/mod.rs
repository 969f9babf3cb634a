//! `codes`, `delta` and `raw`: the gateway holds every site's readings, and one ensemble decides.
//!
//! They differ only in when a site speaks. Under `codes` the gateway steers that.

mod deadbands;

use std::ops::Range;

use fogline_core::internal::fusion::{Down, EXACT_WIDTH, Up, read_code};
use fogline_core::internal::{Class, Vote};
use fogline_core::{Key, Reading, stored};

use self::deadbands::Deadbands;
use super::insight::voices_of_readings;
use super::learner::{Answer, Downlink, Learner, Report, Reports, assemble, assemble_into};
use super::legacy::Lessons;
use super::{FusionSettings, Method};
use crate::engine::Rejection;
use crate::insight::{Sample, Voice};
use crate::learn::{Ensemble, is_blank};

/// What a message weighs beside its code, within a packet.
const MESSAGE_BYTES: usize = 5;
/// More than any packet weighs beside its messages, even with the longest names.
const PACKET_BYTES: usize = 200;

#[derive(Debug, Default)]
pub(super) struct Code {
    readings: Vec<Reading>,
    /// Its length on the wire.
    bytes: usize,
}

stored!(Code { readings, bytes });

impl Report for Code {
    fn is_blank(&self) -> bool {
        is_blank(&self.readings)
    }
}

impl AsRef<[Reading]> for Code {
    fn as_ref(&self) -> &[Reading] {
        &self.readings
    }
}

pub(super) struct Central {
    /// Each site's place in a record.
    columns: Vec<Range<usize>>,
    features: Vec<String>,
    steers: bool,
    ensemble: Ensemble,
    deadbands: Deadbands,
    /// The bytes that each site has saved against `raw`. Feedback is paid from them, so that
    /// `codes` never costs more.
    savings: Box<[usize]>,
    /// The record at hand.
    record: Vec<Reading>,
    /// The last memo that has taught, whose memory the next decision takes.
    spent_memo: Vec<f32>,
}

stored!(Central { ensemble, deadbands, savings });

impl Central {
    pub fn new(settings: &FusionSettings, seed: u64) -> Self {
        Self {
            columns: settings.columns(),
            features: settings.features().collect(),
            steers: settings.method == Method::Codes,
            ensemble: Ensemble::new(
                settings.width(),
                settings.classes.len(),
                settings.memory_bytes,
                seed,
            ),
            deadbands: Deadbands::new(settings.width(), seed),
            savings: vec![0; settings.sites.len()].into(),
            record: Vec::new(),
            spent_memo: Vec::new(),
        }
    }

    fn book_savings(&mut self, reports: &Reports<'_, Code>) {
        for ((savings, columns), heard) in self.savings.iter_mut().zip(&self.columns).zip(reports) {
            let Some(heard) = heard else { continue };
            let sent = if heard.is_fresh { MESSAGE_BYTES + heard.report.bytes } else { 0 };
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

impl Learner for Central {
    type Report = Code;
    /// The experts' opinions.
    type Memo = Vec<f32>;

    fn read(&mut self, site: usize, _: Key, message: &Up<'_>) -> Result<Option<Code>, Rejection> {
        let Up::Readings { code, .. } = *message else { return Err(Rejection::Malformed) };
        let readings = read_code(code, self.columns[site].len()).ok_or(Rejection::Malformed)?;
        Ok(Some(Code { readings: readings.collect(), bytes: code.len() }))
    }

    fn greet(&self, site: usize, sites: &mut Downlink<'_, '_>) {
        if let Some(levels) = self.deadbands.revised(self.columns[site].clone()) {
            sites.tell(site, |seat| Down::Deadbands { seat, levels });
        }
    }

    fn decide(
        &mut self,
        reports: &Reports<'_, Code>,
        sites: &mut Downlink<'_, '_>,
    ) -> Answer<Vec<f32>> {
        assemble_into(&mut self.record, &self.columns, reports);
        let mut answer = Answer { vote: None, memo: Vec::new(), effort: None };
        if let Some(judgement) = self.ensemble.judge(&self.record) {
            answer.vote = Vote::from_scores(&judgement.probabilities);
            answer.memo = std::mem::take(&mut self.spent_memo);
            answer.memo.clone_from(&judgement.opinions);
        }
        if self.steers {
            self.book_savings(reports);
            let is_judged = !answer.memo.is_empty();
            if self.deadbands.observe(&mut self.ensemble, &mut self.record, is_judged) {
                self.revise_deadbands(sites);
            }
        }
        answer
    }

    fn learn(
        &mut self,
        opinions: Vec<f32>,
        reports: &Reports<'_, Code>,
        class: Class,
        _: &mut Downlink<'_, '_>,
    ) {
        assemble_into(&mut self.record, &self.columns, reports);
        self.ensemble.learn(&self.record, &opinions, class);
        self.spent_memo = opinions;
    }

    fn voices(&self, _: &Vec<f32>, reports: &Reports<'_, Code>) -> Vec<Voice> {
        voices_of_readings(&self.ensemble, &self.columns, &assemble(&self.columns, reports))
    }

    fn sample<'a>(&self, _: impl Iterator<Item = (&'a Vec<f32>, Class)>) -> Sample {
        Sample::of(&self.columns, self.ensemble.examples())
    }

    fn swap_model(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.ensemble, &mut other.ensemble);
    }

    fn lessons(&self) -> Vec<Lessons> {
        vec![Lessons::of(&self.ensemble, &self.features)]
    }

    fn relearn(&mut self, lessons: &[Lessons]) -> Vec<Class> {
        Lessons::teach(lessons, &mut self.ensemble, &self.features)
    }
}
