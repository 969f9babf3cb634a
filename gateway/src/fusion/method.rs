//! The fusion methods. Each is a site policy in the core plus a learner here.

use fogline_core::internal::Schedule;

use super::FusionSettings;
use super::codes::Central;
use super::engine::Fusion;
use super::estate::{Estate, Predecessor, Succession};
use super::fleet::Fleet;
use super::line::Line;
use super::room::{Room, Seating};
use super::trouble::TroubleNetwork;
use super::votes::Tally;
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
    build(settings, schedule, seed, Some(old))
}

fn build(
    settings: &FusionSettings,
    schedule: Schedule,
    seed: u64,
    old: Option<Predecessor<'_>>,
) -> (Box<dyn TaskEngine>, Vec<String>) {
    let old = old.map(|old| (Succession::new(settings, schedule, &old), old.estate));
    if let Some(ids) = &settings.ids {
        return furnish(settings, old, |seating| {
            Line::new((settings, ids), schedule, seating, seed)
        });
    }
    match settings.method {
        Method::Codes | Method::Raw | Method::Delta => furnish(settings, old, |seating| {
            Fusion::new(settings, schedule, seating, Central::new(settings, seed))
        }),
        Method::Votes => furnish(settings, old, |seating| {
            Fusion::new(settings, schedule, seating, Tally::new(settings, seed))
        }),
        Method::Hdsm | Method::Podsm => furnish(settings, old, |seating| {
            Fusion::new(settings, schedule, seating, TroubleNetwork::new(settings, seed))
        }),
    }
}

/// A task's only room, or its fleet of them.
fn furnish<R: Room>(
    settings: &FusionSettings,
    old: Option<(Succession<'_>, Estate)>,
    room: impl Fn(&Seating) -> R,
) -> (Box<dyn TaskEngine>, Vec<String>) {
    if settings.fleet.is_some() {
        let mut fleet = Fleet::new(settings, &room);
        let resets = old.map(|(succession, estate)| fleet.inherit(&succession, estate, room));
        return (Box::new(fleet), resets.unwrap_or_default());
    }
    let seating = &settings.seatings()[0];
    let Some((succession, Estate { mut whole, .. })) = old else {
        return (Box::new(room(seating)), Vec::new());
    };
    let was_fleet = succession.old.fleet.is_some();
    whole.snapshot.take_if(|_| was_fleet);
    let (heir, mut resets) = succession.heir(whole, || room(seating));
    resets.extend(was_fleet.then(|| "the records of its rooms are forgotten".to_owned()));
    (Box::new(heir), resets)
}
