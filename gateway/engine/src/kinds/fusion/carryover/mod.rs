//! How an engine passes to a changed task: whole if its model still fits, or else by name.

use fogline_learn::stored::{restore_from_cbor, to_cbor};

mod by_name;

use fogline_core::learn::Class;
use fogline_core::time::Schedule;

pub(super) use self::by_name::{NamedExamples, NamedState, describe};
use super::room::Room;
use super::settings::FusionSettings;

/// What a fusion task carries over to its next definition.
pub struct Carryover {
    /// A plain task's only room. Of a fleet: what its rooms have learned together, with no records.
    pub(super) whole: RoomCarryover,
    /// A fleet's.
    pub(super) rooms: Vec<RoomCarryover>,
}

impl Carryover {
    pub(super) fn of(room: &impl Room) -> Self {
        Self { whole: RoomCarryover::of(room), rooms: Vec::new() }
    }
}

/// What one room carries over.
pub(super) struct RoomCarryover {
    pub snapshot: Option<Vec<u8>>,
    pub state: NamedState,
}

impl RoomCarryover {
    pub fn of(room: &impl Room) -> Self {
        Self { snapshot: Some(to_cbor(room)), state: room.named_state() }
    }
}

/// A change of a task's definition.
#[derive(Clone, Copy)]
pub(super) struct Redefinition<'a> {
    pub new: &'a FusionSettings,
    pub old: &'a FusionSettings,
    /// The new and the old.
    pub periods_us: [u64; 2],
    /// In time, not in slots.
    pub same_horizon: bool,
}

impl<'a> Redefinition<'a> {
    pub fn new(
        (new, schedule): (&'a FusionSettings, Schedule),
        (old, old_schedule): (&'a FusionSettings, Schedule),
    ) -> Self {
        let horizon_us = |settings: &FusionSettings, schedule: Schedule| {
            u64::from(settings.horizon_slots) * schedule.period_us
        };
        Self {
            new,
            old,
            periods_us: [schedule.period_us, old_schedule.period_us],
            same_horizon: horizon_us(new, schedule) == horizon_us(old, old_schedule),
        }
    }

    pub fn same_period(&self) -> bool {
        self.periods_us[0] == self.periods_us[1]
    }

    /// What an old record's class is now. `None` if it is gone, or was that of another time.
    pub fn renumber(&self, class: Class) -> Option<Class> {
        let same_name =
            self.new.classes.iter().find(|(_, name)| *name == self.old.classes.name(class));
        same_name.filter(|_| self.same_horizon).map(|(class, _)| class)
    }

    /// A new room with whatever still applies of an old one, and a message for each thing that does
    /// not.
    pub fn carry_over<R: Room>(
        &self,
        carryover: RoomCarryover,
        build: impl Fn() -> R,
    ) -> (R, Vec<String>) {
        let fits = self.same_period() && self.new.has_model_of(self.old);
        if let Some(snapshot) = carryover.snapshot.filter(|_| fits) {
            let mut whole = build();
            if restore_from_cbor(&mut whole, &snapshot).is_ok() {
                return (whole, Vec::new());
            }
        }
        let mut carry_over = build();
        let resets = carry_over.inherit(self, carryover.state);
        (carry_over, resets)
    }
}
