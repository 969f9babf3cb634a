//! A fleet's way through a changed deployment. Rooms are known by their names.

use fogline_core::snapshot::copy_by_snapshot;
use fogline_host::wording::{listed, quoted};

use super::engine::Fleet;
use crate::kinds::fusion::carryover::{Carryover, NamedExamples, Redefinition, RoomCarryover};
use crate::kinds::fusion::room::{Room, RoomLayout};
use crate::kinds::fusion::settings::FusionSettings;
use crate::task::{CarriedOver, TaskEngine};

impl<R: Room> Fleet<R> {
    /// An engine with these rooms, and whatever still applies of an `old` one.
    pub fn build(
        settings: &FusionSettings,
        old: Option<(Redefinition<'_>, Carryover)>,
        room: impl Fn(&RoomLayout) -> R,
    ) -> CarriedOver {
        let mut fleet = Self::new(settings, &room);
        let resets = match old {
            None => Vec::new(),
            Some((change, old)) if fleet.is_plain => fleet.inherit_whole(&change, old.whole, room),
            Some((change, old)) => fleet.inherit(&change, old, room),
        };
        (Box::new(fleet), resets)
    }

    fn inherit_whole(
        &mut self,
        change: &Redefinition<'_>,
        mut whole: RoomCarryover,
        build: impl Fn(&RoomLayout) -> R,
    ) -> Vec<String> {
        let (was_fleet, layout) = (change.old.fleet.is_some(), &change.new.seatings()[0]);
        whole.snapshot.take_if(|_| was_fleet);
        let (room, mut resets) = change.heir(whole, || build(layout));
        self.rooms[0] = room;
        resets.extend(was_fleet.then(|| "the records of its rooms are forgotten".to_owned()));
        resets
    }

    pub fn carryover(&self) -> Carryover {
        if self.is_plain {
            return Carryover::of(&self.rooms[0]);
        }
        let rooms: Vec<_> = self.rooms.iter().map(RoomCarryover::of).collect();
        let mut whole = RoomCarryover::of(&self.keeper);
        if !self.shares_model {
            whole.snapshot = None;
            whole.legacy.lessons = NamedExamples::pooled(&Vec::from_iter(
                rooms.iter().map(|room| &room.legacy.lessons[..]),
            ));
        }
        whole.legacy.labels_learned = self.labels_learned();
        Carryover { whole, rooms }
    }

    /// Takes what applies, and returns a word on what did not.
    pub fn inherit(
        &mut self,
        succession: &Redefinition<'_>,
        Carryover { whole, rooms }: Carryover,
        build: impl Fn(&RoomLayout) -> R,
    ) -> Vec<String> {
        let Redefinition { new, old, .. } = *succession;
        let (seatings, vacant) = (new.seatings(), RoomLayout::vacant(new));
        let had_one_model = old.fleet.is_none() || old.shares_model();
        let (mut resets, mut gone) = (Vec::new(), Vec::new());
        for (name, bequest) in old.rooms().iter().zip(rooms) {
            let Ok(place) = new.rooms().binary_search(name) else {
                gone.push(name.as_str());
                continue;
            };
            let (mut room, lost) = succession.heir(bequest, || build(&seatings[place]));
            if self.shares_model {
                room.swap_model(&mut build(&vacant));
            } else if !had_one_model && resets.is_empty() && !lost.is_empty() {
                let name = quoted(name);
                resets.push(format!("in {name}, and likewise elsewhere, {}", lost.join("; ")));
            }
            self.rooms[place] = room;
        }
        self.earlier_labels = whole.legacy.labels_learned.saturating_sub(self.labels_learned());
        if self.shares_model || had_one_model {
            let (mut donor, lost) = succession.heir(whole, || build(&vacant));
            resets.extend(lost);
            self.hand_out_model(&mut donor, || build(&vacant));
        }
        if old.fleet.is_none() {
            resets
                .push("earlier records were of no room, and can no longer be labelled".to_owned());
        }
        let is_new = |name: &&String| old.rooms().binary_search(name).is_err();
        let added: Vec<_> = new.rooms().iter().filter(is_new).map(String::as_str).collect();
        if !added.is_empty() {
            let start = match (self.shares_model, had_one_model) {
                (true, _) => "with the shared model",
                (false, true) => "with a copy of the task's model",
                (false, false) => "untrained",
            };
            resets.push(format!("new rooms, which start {start}: {}", listed(added)));
        }
        if !gone.is_empty() {
            resets.push(format!("rooms whose records are forgotten: {}", listed(gone)));
        }
        resets
    }

    /// Gives a model to the keeper if it is shared, or else a copy to each room.
    fn hand_out_model(&mut self, donor: &mut R, build_vacant: impl Fn() -> R) {
        if self.shares_model {
            return self.keeper.swap_model(donor);
        }
        for room in &mut self.rooms {
            let mut copy = build_vacant();
            if copy_by_snapshot(donor, &mut copy).is_ok() {
                room.swap_model(&mut copy);
            }
        }
    }
}
