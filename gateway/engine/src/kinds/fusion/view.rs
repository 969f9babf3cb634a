//! What the page shows of a fusion task: its sites, under their names in the room that is in view.

use fogline_core::Key;
use fogline_learn::LabelledSample;
use serde::Serialize;

use super::fleet::Fleet;
use super::methods::TroubleNetwork;
use super::settings::{FusionSettings, fill};
use super::slots::SlotRoom;
use crate::task::{JsonFields, KindView, PastDecision, SiteVote, Viewpoint};

pub(super) struct FusionView;

#[derive(Serialize)]
struct FusionDetails {
    sites: Vec<SiteInfo>,
    trouble_sites: Vec<TroubleSiteInfo>,
}

#[derive(Clone, Debug, Serialize)]
struct SiteInfo {
    name: String,
    device: String,
    features: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TroubleSiteInfo {
    pub name: String,
    /// Sites, or earlier trouble sites.
    pub sources: [String; 2],
}

/// A name from the task's template, in the room that is in view.
fn in_room(at: Viewpoint<'_>, name: &str) -> String {
    let shape = &at.plan.shape;
    if shape.is_plain { name.to_owned() } else { fill(name, &shape.subjects[at.subject].name) }
}

impl KindView for FusionView {
    fn details(&self, at: Viewpoint<'_>) -> Option<JsonFields> {
        let sites = at.plan.settings_as::<FusionSettings>()?.sites.iter().map(|site| SiteInfo {
            name: in_room(at, &site.name),
            device: in_room(at, &site.device),
            features: site.features.iter().map(|feature| in_room(at, &feature.name())).collect(),
        });
        let fleet = at.engine.downcast::<Fleet<SlotRoom<TroubleNetwork>>>();
        let trouble_sites =
            fleet.into_iter().flat_map(|fleet| fleet.rooms[at.subject].learner.trouble_sites());
        let trouble_sites = trouble_sites.map(|site| TroubleSiteInfo {
            name: in_room(at, &site.name),
            sources: site.sources.map(|source| in_room(at, &source)),
        });
        Some(Box::new(FusionDetails {
            sites: sites.collect(),
            trouble_sites: trouble_sites.collect(),
        }))
    }

    fn explain(&self, at: Viewpoint<'_>, key: Key) -> Option<(PastDecision, Vec<SiteVote>)> {
        let (past, mut votes) = at.engine.explain(at.subject, key)?;
        for (vote, site) in votes.iter_mut().zip(&at.plan.settings_as::<FusionSettings>()?.sites) {
            vote.name.clone_from(&site.name);
            vote.reading_names =
                site.reading_names().iter().map(|name| in_room(at, name)).collect();
        }
        votes.iter_mut().for_each(|vote| vote.name = in_room(at, &vote.name));
        Some((past, votes))
    }

    fn sample(&self, at: Viewpoint<'_>) -> Option<LabelledSample> {
        let settings = at.plan.settings_as::<FusionSettings>()?;
        let sites = settings.sites.iter().map(|site| in_room(at, &site.name)).collect();
        Some(LabelledSample {
            sites,
            classes: settings.classes.len(),
            ..at.engine.sample(at.subject)?
        })
    }
}
