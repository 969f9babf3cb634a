//! A room whose records are slots of time.

mod inbox;
mod inspect;
mod labels;
mod packed;
mod records;
mod room;
mod stored;

pub(super) use self::inbox::ReceivedReport;
pub(super) use self::inspect::votes_from_readings;
pub(super) use self::labels::is_warm;
pub(super) use self::records::KeptRecord;
pub use self::room::SlotRoom;
