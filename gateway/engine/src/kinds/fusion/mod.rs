//! Fusion tasks: sites see different features of one thing, and the gateway says what it is.
//!
//! `engine` gathers each record's reports, decides it once and keeps it for its label, whatever
//! the method. A method supplies the `learner`. A `fleet` has such an engine for each `room`. Where records
//! have ids and not slots, a `line` takes its place.

mod carryover;
mod fleet;
mod ids;
mod methods;
mod roles;
mod room;
mod settings;
mod slots;

use fogline_core::time::Schedule;

use self::carryover::Redefinition;
pub(crate) use self::carryover::{Carryover, Predecessor};
use self::fleet::Fleet;
use self::ids::IdRoom;
pub(crate) use self::methods::Effort;
use self::methods::{CodesLearner, VotesLearner};
pub use self::methods::{
    CostMeter, Costs, CreationMonitor, PairWindow, Pairs, Removal, RemovalMonitors, Supplied,
    TroubleEvent, TroubleNetwork, TroubleReport, creation_threshold, epsilon,
};
use self::room::{Room, RoomLayout};
pub(crate) use self::settings::{FleetSettings, fill};
pub use self::settings::{FusionMethod, FusionSettings, TroubleSettings};
pub use self::slots::SlotRoom;
use crate::task::TaskEngine;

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
    let old = old.map(|old| (Redefinition::new(settings, schedule, &old), old.estate));
    if let Some(ids) = &settings.ids {
        return furnish(settings, old, |seating| {
            IdRoom::new((settings, ids), schedule, seating, seed)
        });
    }
    match settings.method {
        FusionMethod::Codes | FusionMethod::Raw | FusionMethod::Delta => {
            furnish(settings, old, |seating| {
                SlotRoom::new(settings, schedule, seating, CodesLearner::new(settings, seed))
            })
        }
        FusionMethod::Votes => furnish(settings, old, |seating| {
            SlotRoom::new(settings, schedule, seating, VotesLearner::new(settings, seed))
        }),
        FusionMethod::Hdsm | FusionMethod::Podsm => furnish(settings, old, |seating| {
            SlotRoom::new(settings, schedule, seating, TroubleNetwork::new(settings, seed))
        }),
    }
}

/// A task's only room, or its fleet of them.
fn furnish<R: Room>(
    settings: &FusionSettings,
    old: Option<(Redefinition<'_>, Carryover)>,
    room: impl Fn(&RoomLayout) -> R,
) -> (Box<dyn TaskEngine>, Vec<String>) {
    if settings.fleet.is_some() {
        let mut fleet = Fleet::new(settings, &room);
        let resets = old.map(|(succession, estate)| fleet.inherit(&succession, estate, room));
        return (Box::new(fleet), resets.unwrap_or_default());
    }
    let seating = &settings.seatings()[0];
    let Some((succession, Carryover { mut whole, .. })) = old else {
        return (Box::new(room(seating)), Vec::new());
    };
    let was_fleet = succession.old.fleet.is_some();
    whole.snapshot.take_if(|_| was_fleet);
    let (heir, mut resets) = succession.heir(whole, || room(seating));
    resets.extend(was_fleet.then(|| "the records of its rooms are forgotten".to_owned()));
    (Box::new(heir), resets)
}
