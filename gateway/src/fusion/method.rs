//! The fusion methods. Each is a site policy in the core plus a learner here.

use fogline_core::internal::Schedule;
use fogline_core::internal::fusion::Policy;

use super::FusionSettings;
use super::engine::Fusion;
use super::trouble::TroubleNetwork;
use crate::engine::TaskEngine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Trouble sites.
    Hdsm,
    /// Trouble sites whose sources are gated.
    Podsm,
}

impl Method {
    pub const DEFAULT: Self = Self::Podsm;
    pub const NAMED: [(&str, Self); 2] = [("hdsm", Self::Hdsm), ("podsm", Self::Podsm)];

    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|(_, method)| *method == self).map_or("", |(name, _)| name)
    }

    pub(super) fn policy(self) -> Policy {
        match self {
            Self::Hdsm | Self::Podsm => Policy::Forward,
        }
    }

    pub fn has_trouble_sites(self) -> bool {
        matches!(self, Self::Hdsm | Self::Podsm)
    }

    pub(super) fn max_sites(self) -> usize {
        match self {
            Self::Hdsm | Self::Podsm => TroubleNetwork::MAX_SITES,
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
        Method::Hdsm | Method::Podsm => {
            Box::new(Fusion::new(settings, schedule, TroubleNetwork::new(settings, seed)))
        }
    }
}
