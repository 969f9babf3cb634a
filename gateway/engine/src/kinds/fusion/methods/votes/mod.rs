//! `votes`: one ensemble decides on the sites' ballots. When it is unsure, the gateway pulls their
//! fragments, and a second ensemble, which sees only such records, has its say too.

mod given_models;

use std::ops::Range;

use fogline_core::kinds::fusion::{Down, Up};
use fogline_core::learn::{Class, Vote};
use fogline_core::{Key, Reading, stored};
use fogline_learn::{Ensemble, Inference, LabelledSample, Mixer, is_blank, likeliest};

use self::given_models::{GivenAndLearned, GivenModels};
use super::{Downlink, Learner, LearnerAnswer, Reports, SiteReport, assemble};
use crate::devices::Rejection;
use crate::kinds::fusion::carryover::NamedExamples;
use crate::kinds::fusion::settings::FusionSettings;
use crate::scores::Prediction;
use crate::task::SiteVote;

/// Fragments are pulled below this confidence,
const SURE: f32 = 0.8;
/// for at most one record in this many,
const RECORDS_PER_PULL: u32 = 10;
/// and for at most this many on end.
const PULL_BURST: u32 = 32;

/// How far each class trails, as the features of the first ensemble.
#[derive(Debug, Default)]
pub struct Ballot(Vec<Reading>);

stored!(Ballot { 0 });

impl Ballot {
    fn leader(&self) -> Option<Class> {
        let lags = (0..=u8::MAX).zip(self.0.iter().copied().map(f32::from));
        lags.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(class, _)| Class(class))
    }
}

impl SiteReport for Ballot {
    fn is_blank(&self) -> bool {
        self.0.is_empty()
    }
}

impl AsRef<[Reading]> for Ballot {
    fn as_ref(&self) -> &[Reading] {
        &self.0
    }
}

/// The record at hand, between its ballots and its decision.
struct FragmentRequest {
    key: Key,
    of_ballots: Option<Inference>,
    /// Every site's features in a row, or empty if none were pulled.
    fragments: Vec<Reading>,
    awaited: Vec<usize>,
}

#[derive(Debug, Default)]
pub struct VotesMemo {
    ballot_opinions: Vec<f32>,
    fragments: Vec<Reading>,
    fragment_opinions: Vec<f32>,
    /// The two ensembles' probabilities, if both had a say.
    verdicts: Vec<f32>,
    contest: Option<GivenAndLearned>,
}

stored!(VotesMemo { ballot_opinions, fragments, fragment_opinions, verdicts, contest });

pub(crate) struct VotesLearner {
    /// Each site's place among all ballots, and among all features.
    ballot_columns: Vec<Range<usize>>,
    fragment_columns: Vec<Range<usize>>,
    /// A lag's name is all that gives it its meaning: its site, with the features and classes.
    lags: Vec<String>,
    features: Vec<String>,
    /// The sites that are not private.
    open_sites: Vec<usize>,
    of_ballots: Ensemble,
    of_fragments: Ensemble,
    mixer: Mixer,
    head_start: GivenModels,
    /// Records decided since pulls were last paid for.
    allowance: u32,
    inquiry: Option<FragmentRequest>,
}

stored!(VotesLearner { of_ballots, of_fragments, mixer, head_start, allowance });

impl VotesLearner {
    pub fn new(settings: &FusionSettings, seed: u64) -> Self {
        let (sites, classes) = (settings.sites.len(), settings.classes.len());
        let checksum = settings.classes.checksum();
        let ensemble = |features| Ensemble::new(features, classes, settings.memory_bytes / 2, seed);
        Self {
            ballot_columns: (0..sites).map(|site| site * classes..(site + 1) * classes).collect(),
            fragment_columns: settings.columns(),
            lags: settings
                .sites
                .iter()
                .flat_map(|site| {
                    (0..classes).map(move |class| {
                        format!("{:?}", (&site.name, site.reading_names(), checksum, class))
                    })
                })
                .collect(),
            features: settings.features().collect(),
            open_sites: (0..sites).filter(|&site| !settings.sites[site].private).collect(),
            of_ballots: ensemble(sites * classes),
            of_fragments: ensemble(settings.width()),
            mixer: Mixer::new(2, classes),
            head_start: GivenModels::new(settings),
            allowance: 0,
            inquiry: None,
        }
    }

    fn count_ballots(&mut self, key: Key, reports: &Reports<Ballot>) -> FragmentRequest {
        let of_ballots = self.of_ballots.judge(&assemble(&self.ballot_columns, reports)).cloned();
        FragmentRequest { key, of_ballots, fragments: Vec::new(), awaited: Vec::new() }
    }

    fn open_inquiry(
        &mut self,
        reports: &Reports<Ballot>,
        sites: &mut Downlink<'_, '_>,
    ) -> FragmentRequest {
        let mut inquiry = self.count_ballots(sites.key, reports);
        let is_unsure = inquiry
            .of_ballots
            .as_ref()
            .is_some_and(|first| first.probabilities[likeliest(&first.probabilities)] < SURE);
        if is_unsure && self.allowance >= RECORDS_PER_PULL {
            inquiry.awaited =
                self.open_sites.iter().copied().filter(|&site| reports[site].is_some()).collect();
            inquiry.fragments =
                vec![
                    Reading::MISSING;
                    if inquiry.awaited.is_empty() { 0 } else { self.features.len() }
                ];
            sites.ask_devices_of(&inquiry.awaited, &Down::Pull);
        }
        inquiry
    }

    fn take_fragment(
        &mut self,
        site: usize,
        key: Key,
        readings: impl ExactSizeIterator<Item = Reading>,
    ) -> Result<(), Rejection> {
        let columns = self.fragment_columns[site].clone();
        if readings.len() != columns.len() {
            return Err(Rejection::Malformed);
        }
        let inquiry =
            self.inquiry.as_mut().filter(|inquiry| inquiry.key == key).ok_or(Rejection::Late)?;
        let place = inquiry
            .awaited
            .iter()
            .position(|awaited| *awaited == site)
            .ok_or(Rejection::Duplicate)?;
        inquiry.awaited.swap_remove(place);
        inquiry.fragments.splice(columns, readings);
        Ok(())
    }
}

impl Learner for VotesLearner {
    type Report = Ballot;
    type Memo = VotesMemo;
    const INQUIRES: bool = true;

    fn read(
        &mut self,
        site: usize,
        key: Key,
        message: &Up<'_>,
    ) -> Result<Option<Ballot>, Rejection> {
        match *message {
            Up::Ballot { lags, .. }
                if lags.is_empty() || lags.len() == self.ballot_columns[site].len() =>
            {
                Ok(Some(Ballot(lags.iter().map(|&lag| Reading::new(lag.into())).collect())))
            }
            Up::Fragment { readings, .. } => {
                self.take_fragment(site, key, readings.readings()).map(|()| None)
            }
            _ => Err(Rejection::Malformed),
        }
    }

    fn is_ready(&mut self, reports: &Reports<Ballot>, sites: &mut Downlink<'_, '_>) -> bool {
        let open = self.inquiry.take().filter(|inquiry| inquiry.key == sites.key);
        let inquiry = open.unwrap_or_else(|| self.open_inquiry(reports, sites));
        self.inquiry.insert(inquiry).awaited.is_empty()
    }

    fn decide(
        &mut self,
        reports: &Reports<Ballot>,
        sites: &mut Downlink<'_, '_>,
    ) -> LearnerAnswer<VotesMemo> {
        let open = self.inquiry.take().filter(|inquiry| inquiry.key == sites.key);
        let FragmentRequest { of_ballots, fragments, .. } =
            open.unwrap_or_else(|| self.count_ballots(sites.key, reports));
        let paid = if fragments.is_empty() { 0 } else { RECORDS_PER_PULL };
        self.allowance =
            (self.allowance.saturating_sub(paid) + 1).min(PULL_BURST * RECORDS_PER_PULL);
        let lags_of = |site: usize| reports[site].as_ref().map_or(&[][..], |it| it.report.as_ref());
        let Some(Inference { mut probabilities, opinions }) = of_ballots else {
            let (vote, contest) = self.head_start.choose(None, lags_of);
            return LearnerAnswer {
                vote,
                memo: VotesMemo { contest, ..VotesMemo::default() },
                effort: None,
            };
        };
        let mut memo = VotesMemo { ballot_opinions: opinions, fragments, ..VotesMemo::default() };
        if let Some(second) = self.of_fragments.judge(&memo.fragments) {
            memo.verdicts = [&probabilities[..], &second.probabilities].concat();
            memo.fragment_opinions.clone_from(&second.opinions);
            self.mixer.mix(&memo.verdicts, &mut probabilities);
        }
        let (vote, contest) = self.head_start.choose(Vote::from_scores(&probabilities), lags_of);
        LearnerAnswer { vote, memo: VotesMemo { contest, ..memo }, effort: None }
    }

    fn learn(
        &mut self,
        memo: VotesMemo,
        reports: &Reports<Ballot>,
        class: Class,
        _: &mut Downlink<'_, '_>,
    ) {
        memo.contest.into_iter().for_each(|contest| self.head_start.learn(contest, class));
        self.of_ballots.learn(
            &assemble(&self.ballot_columns, reports),
            &memo.ballot_opinions,
            class,
        );
        if memo.fragments.len() == self.features.len() && !is_blank(&memo.fragments) {
            self.of_fragments.learn(&memo.fragments, &memo.fragment_opinions, class);
            self.mixer.learn(&memo.verdicts, class);
        }
    }

    fn voices(&self, memo: &VotesMemo, reports: &Reports<Ballot>) -> Vec<SiteVote> {
        let voices = reports.iter().zip(&self.fragment_columns).map(|(heard, columns)| {
            let pulled = memo.fragments.get(columns.clone()).filter(|it| !is_blank(it));
            let said =
                Prediction::default().with_class(heard.as_ref().and_then(|it| it.report.leader()));
            SiteVote { said, ..SiteVote::of(None, pulled.unwrap_or_default()) }
        });
        voices.collect()
    }

    fn sample(&self, _: impl Iterator<Item = (VotesMemo, Class)>) -> LabelledSample {
        LabelledSample::of(&self.ballot_columns, self.of_ballots.examples())
    }

    fn lessons(&self) -> Vec<NamedExamples> {
        vec![
            NamedExamples::of(&self.of_ballots, &self.lags),
            NamedExamples::of(&self.of_fragments, &self.features),
        ]
    }

    fn relearn(&mut self, lessons: &[NamedExamples]) -> Vec<Class> {
        NamedExamples::teach(lessons, &mut self.of_fragments, &self.features);
        NamedExamples::teach(lessons, &mut self.of_ballots, &self.lags)
    }
}
