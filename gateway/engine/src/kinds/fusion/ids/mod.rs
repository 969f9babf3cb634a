//! Tasks whose records are named by an id in the readings: a *part* on a production line.
//!
//! Its sites see it at different times, and each reports it once. So nothing here is in the order
//! of the keys, and silence means nothing.

mod inspect;
mod parts;
mod room;
mod stored;

pub(super) use self::room::IdRoom;
