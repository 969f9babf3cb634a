//! A room whose records are slots of time.

mod clock;
mod inbox;
mod inspect;
mod labels;
mod late;
mod packed;
mod records;
mod room;
mod silence;
mod stored;

pub(super) use self::clock::RoomClock;
pub(super) use self::inbox::ReceivedReport;
pub(super) use self::inspect::votes_from_readings;
pub(super) use self::room::SlotRoom;
