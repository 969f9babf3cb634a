//! The fusion methods. Each is a site policy in the core plus a learner here.

use fogline_core::internal::{Schedule, copy_by_snapshot};

use super::codes::Central;
use super::engine::Fusion;
use super::learner::Learner;
use super::trouble::TroubleNetwork;
use super::votes::Tally;
use super::{FusionSettings, Legacy};
use crate::deployment::stored_by_name;
use crate::engine::TaskEngine;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Method {
    /// Short codes, when the decision may change.
    #[default]
    Codes,
    /// Ballots, and fragments only when the gateway is unsure.
    Votes,
    /// Trouble sites.
    Hdsm,
    /// Trouble sites whose sources are gated.
    Podsm,
    /// Every reading.
    Raw,
    /// Readings that have moved by a fixed share of their spread.
    Delta,
}

stored_by_name!(Method);

impl Method {
    pub const NAMED: [(&str, Self); 6] = [
        ("codes", Self::Codes),
        ("votes", Self::Votes),
        ("hdsm", Self::Hdsm),
        ("podsm", Self::Podsm),
        ("raw", Self::Raw),
        ("delta", Self::Delta),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|(_, method)| *method == self).map_or("", |(name, _)| name)
    }

    /// Methods of one family have the same reports and the same models.
    pub(super) fn family(self) -> Self {
        match self {
            Self::Codes | Self::Raw | Self::Delta => Self::Codes,
            Self::Votes => Self::Votes,
            Self::Hdsm | Self::Podsm => Self::Hdsm,
        }
    }

    pub fn has_trouble_sites(self) -> bool {
        matches!(self, Self::Hdsm | Self::Podsm)
    }

    /// Whether a site's silence means that nothing has changed.
    pub(super) fn speaks_on_change(self) -> bool {
        matches!(self, Self::Codes | Self::Votes | Self::Delta)
    }

    /// The sites are sent the labels once in this many slots. `None` if they do not learn.
    pub(super) fn label_batch(self) -> Option<u64> {
        match self {
            Self::Hdsm | Self::Podsm => Some(1),
            Self::Votes => Some(16),
            Self::Codes | Self::Raw | Self::Delta => None,
        }
    }
}

/// A task as it was defined before.
pub(crate) struct Predecessor<'a> {
    pub settings: &'a FusionSettings,
    pub schedule: Schedule,
    pub engine: &'a dyn TaskEngine,
    pub legacy: Legacy,
}

/// The engine of a task, with its method's learner.
pub(crate) fn engine(
    settings: &FusionSettings,
    schedule: Schedule,
    seed: u64,
) -> Box<dyn TaskEngine> {
    build(settings, schedule, seed, None).0
}

/// The same, with whatever still applies of a predecessor's, and a word on each thing that does not.
pub(crate) fn engine_after(
    settings: &FusionSettings,
    schedule: Schedule,
    seed: u64,
    old: Predecessor<'_>,
) -> (Box<dyn TaskEngine>, Vec<String>) {
    let mut whole = engine(settings, schedule, seed);
    let is_same_model =
        settings.has_model_of(old.settings) && schedule.period_us == old.schedule.period_us;
    if is_same_model && copy_by_snapshot(old.engine, whole.as_mut()).is_ok() {
        (whole, Vec::new())
    } else {
        build(settings, schedule, seed, Some(old))
    }
}

fn build(
    settings: &FusionSettings,
    schedule: Schedule,
    seed: u64,
    old: Option<Predecessor<'_>>,
) -> (Box<dyn TaskEngine>, Vec<String>) {
    fn around<L: Learner + 'static>(
        learner: L,
        settings: &FusionSettings,
        schedule: Schedule,
        old: Option<Predecessor<'_>>,
    ) -> (Box<dyn TaskEngine>, Vec<String>) {
        let mut engine = Fusion::new(settings, schedule, learner);
        let resets =
            old.map(|old| engine.inherit(settings, old.legacy, old.settings, old.schedule));
        (Box::new(engine), resets.unwrap_or_default())
    }
    match settings.method {
        Method::Codes | Method::Raw | Method::Delta => {
            around(Central::new(settings, seed), settings, schedule, old)
        }
        Method::Votes => around(Tally::new(settings, seed), settings, schedule, old),
        Method::Hdsm | Method::Podsm => {
            around(TroubleNetwork::new(settings, seed), settings, schedule, old)
        }
    }
}
