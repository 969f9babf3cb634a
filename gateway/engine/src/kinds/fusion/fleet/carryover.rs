//! Carries a fleet over to a changed deployment. Rooms are known by their names.

use fogline_host::wording::{listed, quoted};
use fogline_learn::stored::copy_through_cbor;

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
        let (was_fleet, layout) = (change.old.fleet.is_some(), &change.new.layouts()[0]);
        whole.snapshot.take_if(|_| was_fleet);
        let (room, mut resets) = change.carry_over(whole, || build(layout));
        self.rooms[0] = room;
        resets.extend(was_fleet.then(|| "the records of its rooms are forgotten".to_owned()));
        resets
    }

    pub fn carryover(&self) -> Carryover {
        if self.is_plain {
            return Carryover::of(&self.rooms[0]);
        }
        let rooms: Vec<_> = self.rooms.iter().map(RoomCarryover::of).collect();
        let mut whole = RoomCarryover::of(&self.shared);
        if !self.shares_model {
            whole.snapshot = None;
            whole.state.examples = NamedExamples::pooled(&Vec::from_iter(
                rooms.iter().map(|room| &room.state.examples[..]),
            ));
        }
        whole.state.labels_learned = self.labels_learned();
        Carryover { whole, rooms }
    }

    /// Takes what applies, and returns a message for what did not.
    pub fn inherit(
        &mut self,
        change: &Redefinition<'_>,
        Carryover { whole, rooms }: Carryover,
        build: impl Fn(&RoomLayout) -> R,
    ) -> Vec<String> {
        let Redefinition { new, old, .. } = *change;
        let (layouts, vacant) = (new.layouts(), RoomLayout::vacant(new));
        let had_one_model = old.fleet.is_none() || old.shares_model();
        let (mut resets, mut gone) = (Vec::new(), Vec::new());
        for (name, carryover) in old.rooms().iter().zip(rooms) {
            let Ok(place) = new.rooms().binary_search(name) else {
                gone.push(name.as_str());
                continue;
            };
            let (mut room, lost) = change.carry_over(carryover, || build(&layouts[place]));
            if self.shares_model {
                room.swap_model(&mut build(&vacant));
            } else if !had_one_model && resets.is_empty() && !lost.is_empty() {
                let name = quoted(name);
                resets.push(format!("in {name}, and likewise elsewhere, {}", lost.join("; ")));
            }
            self.rooms[place] = room;
        }
        self.earlier_labels = whole.state.labels_learned.saturating_sub(self.labels_learned());
        if self.shares_model || had_one_model {
            let (mut source, lost) = change.carry_over(whole, || build(&vacant));
            resets.extend(lost);
            self.distribute_model(&mut source, || build(&vacant));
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

    /// Gives a model to the shared room if it is shared, or else a copy to each room.
    fn distribute_model(&mut self, source: &mut R, build_vacant: impl Fn() -> R) {
        if self.shares_model {
            return self.shared.swap_model(source);
        }
        for room in &mut self.rooms {
            let mut copy = build_vacant();
            if copy_through_cbor(source, &mut copy).is_ok() {
                room.swap_model(&mut copy);
            }
        }
    }
}
