//! Tells apart the devices that share a topic, a port or a program.
//!
//! `ids` finds the fields that say who sent a message. A `filter` is an input's `where`. `mixing`
//! follows the ids of what passes the filter, so that no feature takes the values of two devices.
//! A `selection` applies both to an input's features.

mod filter;
mod ids;
mod mixing;
mod selection;

pub(super) use self::filter::{Filter, where_table};
pub(super) use self::ids::{Id, IdKind, ids_of, is_next_count, is_uuid};
pub(super) use self::selection::Selection;
