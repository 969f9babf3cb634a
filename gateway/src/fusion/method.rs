//! The fusion methods. Each is a site policy in the core plus a learner here.

use fogline_core::internal::Schedule;

use super::FusionSettings;
use super::codes::Central;
use super::engine::Fusion;
use super::trouble::TroubleNetwork;
use super::votes::Tally;
use crate::engine::TaskEngine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Short codes, when the decision may change.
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

impl Method {
    pub const DEFAULT: Self = Self::Codes;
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

/// The engine of a task, with its method's learner.
pub(crate) fn engine(
    settings: &FusionSettings,
    schedule: Schedule,
    seed: u64,
) -> Box<dyn TaskEngine> {
    match settings.method {
        Method::Codes | Method::Raw | Method::Delta => {
            Box::new(Fusion::new(settings, schedule, Central::new(settings, seed)))
        }
        Method::Votes => Box::new(Fusion::new(settings, schedule, Tally::new(settings, seed))),
        Method::Hdsm | Method::Podsm => {
            Box::new(Fusion::new(settings, schedule, TroubleNetwork::new(settings, seed)))
        }
    }
}
