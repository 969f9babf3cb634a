//! Where a device's readings come from.

mod play;

pub(crate) use play::Player;
