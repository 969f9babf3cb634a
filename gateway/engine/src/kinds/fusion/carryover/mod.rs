//! How an engine passes to a changed task: whole if its model still fits, or else as a legacy.

mod by_name;

use fogline_core::learn::Class;
use fogline_core::snapshot::Format;
use fogline_core::time::Schedule;

pub(super) use self::by_name::{NamedExamples, NamedState, describe};
use super::room::Room;
use super::settings::FusionSettings;

const ROOM: Format = Format { name: "room", version: 0 };

/// All that a fusion task leaves.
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

/// What one room leaves.
pub(super) struct RoomCarryover {
    pub snapshot: Option<Vec<u8>>,
    pub legacy: NamedState,
}

impl RoomCarryover {
    pub fn of(room: &impl Room) -> Self {
        Self { snapshot: Some(ROOM.seal_to_vec(|out| room.save(out))), legacy: room.bequeath() }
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
        let namesake =
            self.new.classes.iter().find(|(_, name)| *name == self.old.classes.name(class));
        namesake.filter(|_| self.same_horizon).map(|(class, _)| class)
    }

    /// A new room with whatever still applies of an old one, and a word on each thing that does not.
    pub fn heir<R: Room>(&self, bequest: RoomCarryover, build: impl Fn() -> R) -> (R, Vec<String>) {
        let fits = self.same_period() && self.new.has_model_of(self.old);
        if let Some(snapshot) = bequest.snapshot.filter(|_| fits) {
            let mut whole = build();
            if ROOM.open(&snapshot, |from| whole.restore(from)).is_ok() {
                return (whole, Vec::new());
            }
        }
        let mut heir = build();
        let resets = heir.inherit(self, bequest.legacy);
        (heir, resets)
    }
}
