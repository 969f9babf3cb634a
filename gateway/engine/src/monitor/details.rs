//! One task in detail, and one of its decisions.

use std::collections::BTreeMap;

use bytes::Bytes;
use fogline_core::Key;
use fogline_core::learn::Class;
use fogline_learn::LabelledSample;
use serde::Serialize;

use super::counters::{KindView, Monitor};
use super::status::CurrentDecision;
use super::timeline::{LabelSuggestion, PublicRecord};
use crate::events::Alarms;
use crate::kinds::chain::ChainDetails;
use crate::kinds::fusion::{FusionSettings, fill};
use crate::kinds::peers::Weights;
use crate::scores::Score;
use crate::settings::FeatureSettings;
use crate::task::{SiteVote, TaskEngine, TaskPlan, TroubleSiteInfo};

/// A task as it stands, with one of its deciders in view.
pub struct TaskView<'a> {
    pub plan: &'a TaskPlan,
    pub engine: &'a dyn TaskEngine,
    pub monitor: &'a Monitor,
    pub alarms: &'a Alarms,
    pub decider: usize,
    pub now_us: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaskDetails {
    /// The decider in view.
    by: String,
    pub deciders: Vec<SubjectStatus>,
    pub confusion: Vec<Confusion>,
    pub moments: Vec<LabelSuggestion>,
    #[serde(flatten)]
    kind: KindDetails,
}

#[derive(Clone, Debug, Serialize)]
pub struct SubjectStatus {
    name: String,
    decision: Option<CurrentDecision>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Confusion {
    label: Option<String>,
    class: Option<String>,
    records: u64,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
enum KindDetails {
    Fusion { sites: Vec<SiteInfo>, trouble_sites: Vec<TroubleSiteInfo> },
    Peers { weights: Weights },
    Chain(ChainDetails),
}

#[derive(Clone, Debug, Serialize)]
struct SiteInfo {
    name: String,
    device: String,
    features: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    by: String,
    #[serde(flatten)]
    record: PublicRecord,
    /// The key under which to label it, which a horizon moves.
    label_key: String,
    votes: Vec<PublicVote>,
    has_picture: bool,
}

#[derive(Clone, Debug, Serialize)]
struct PublicVote {
    name: String,
    missing: bool,
    class: Option<String>,
    confidence: Option<f64>,
    score: Option<f32>,
    readings: BTreeMap<String, Option<f32>>,
}

impl TaskView<'_> {
    /// `None` too for a number that damaged state has made up.
    pub(super) fn class_name(&self, class: Option<Class>) -> Option<String> {
        let classes = self.plan.classes();
        class.filter(|class| class.index() < classes.len()).map(|it| classes.name(it).to_owned())
    }

    /// A site's or a device's name in the room that is in view.
    fn in_room(&self, name: &str) -> String {
        self.plan
            .fleet()
            .map_or_else(|| name.to_owned(), |fleet| fill(name, &fleet.rooms[self.decider]))
    }

    pub fn confusion(&self, score: &Score) -> Vec<Confusion> {
        let cell = |(&(label, class), &records)| Confusion {
            label: self.class_name(Some(label)),
            class: self.class_name(class),
            records,
        };
        score.confusion.iter().map(cell).collect()
    }

    pub fn details(&self) -> Option<TaskDetails> {
        let (kind, score) = match &self.monitor.subject {
            KindView::Fusion => {
                (self.fusion_details(self.plan.fusion()?), self.monitor.recent.score())
            }
            KindView::Peers(peers) => (
                KindDetails::Peers { weights: self.weights()? },
                peers.score(self.engine, self.now_us).0,
            ),
            KindView::Chain(gallery) => (
                KindDetails::Chain(gallery.details(
                    self.plan.chain()?,
                    self.engine.standing()?,
                    self.engine,
                )),
                self.monitor.recent.score(),
            ),
        };
        let decider = |name: &str| SubjectStatus {
            name: name.to_owned(),
            decision: self.monitor.decider(name).and_then(|decider| self.current(decider)),
        };
        Some(TaskDetails {
            by: self.monitor.deciders[self.decider].clone(),
            deciders: self.plan.deciders().into_iter().map(decider).collect(),
            confusion: self.confusion(&score),
            moments: self.moments(),
            kind,
        })
    }

    /// Those of the peers site that is in view, as far as its device has told them.
    pub fn weights(&self) -> Option<Weights> {
        Some(self.monitor.peers()?.weights(self.decider, &self.monitor.deciders))
    }

    fn fusion_details(&self, settings: &FusionSettings) -> KindDetails {
        let sites = settings.sites.iter().map(|site| SiteInfo {
            name: self.in_room(&site.name),
            device: self.in_room(&site.device),
            features: site
                .features
                .iter()
                .map(FeatureSettings::name)
                .map(|it| self.in_room(&it))
                .collect(),
        });
        let in_room = |site: TroubleSiteInfo| TroubleSiteInfo {
            name: self.in_room(&site.name),
            sources: site.sources.map(|source| self.in_room(&source)),
        };
        let trouble_sites =
            self.engine.trouble_sites(self.decider).into_iter().map(in_room).collect();
        KindDetails::Fusion { sites: sites.collect(), trouble_sites }
    }

    /// `None` if there is no such decision, or no longer.
    pub fn explain(&self, key: Key) -> Option<Explanation> {
        let (past, voices) = match &self.monitor.subject {
            KindView::Peers(peers) => peers.explain(
                self.engine,
                (self.decider, key),
                &self.monitor.deciders,
                self.now_us,
            )?,
            _ => self.engine.explain(self.decider, key)?,
        };
        let public = |(place, voice): (usize, SiteVote)| {
            let site = self.plan.fusion().and_then(|settings| settings.sites.get(place));
            let names = site.into_iter().flat_map(|site| site.reading_names());
            PublicVote {
                name: self.in_room(site.map_or(&voice.name, |site| &site.name)),
                missing: voice.is_missing,
                class: self.class_name(voice.said.class()),
                confidence: voice.said.confidence(),
                score: voice.score,
                readings: names
                    .zip(voice.readings)
                    .map(|(name, it)| (self.in_room(&name), it.get()))
                    .collect(),
            }
        };
        Some(Explanation {
            by: self.monitor.deciders[self.decider].clone(),
            record: self.glimpse(&past),
            label_key: key.0.saturating_add(self.plan.horizon_slots()).to_string(),
            votes: voices.into_iter().enumerate().map(public).collect(),
            has_picture: self.picture(key).is_some(),
        })
    }

    /// An item's payload, if it is a picture and still kept.
    pub fn picture(&self, key: Key) -> Option<Bytes> {
        let KindView::Chain(gallery) = &self.monitor.subject else { return None };
        gallery.picture(self.decider, key).cloned()
    }

    /// `None` unless it is a fusion task.
    pub fn sample(&self) -> Option<LabelledSample> {
        let sites = self.plan.fusion()?.sites.iter().map(|site| self.in_room(&site.name));
        let (classes, sample) = (self.plan.classes().len(), self.engine.sample(self.decider)?);
        Some(LabelledSample { sites: sites.collect(), classes, ..sample })
    }
}
