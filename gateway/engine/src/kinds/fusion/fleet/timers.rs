//! When each room next needs attention, so that a packet costs the same among a thousand rooms as
//! among three.

use std::collections::BTreeSet;

use smallvec::SmallVec;

pub(super) struct RoomTimers {
    /// Each room's Unix time.
    pub(super) times_us: Box<[Option<u64>]>,
    /// The same, soonest first.
    queue: BTreeSet<(u64, usize)>,
}

impl RoomTimers {
    pub fn new(rooms: usize) -> Self {
        Self { times_us: vec![None; rooms].into(), queue: BTreeSet::new() }
    }

    pub fn set(&mut self, room: usize, at_us: Option<u64>) {
        if let Some(before_us) = std::mem::replace(&mut self.times_us[room], at_us) {
            self.queue.remove(&(before_us, room));
        }
        self.queue.extend(at_us.map(|at_us| (at_us, room)));
    }

    /// Makes a room due at once.
    pub fn set_due(&mut self, room: usize) {
        self.set(room, Some(0));
    }

    /// Mostly it is the one room that a packet was for.
    pub fn due(&self, unix_us: u64) -> SmallVec<[usize; 4]> {
        self.queue.range(..=(unix_us, usize::MAX)).map(|(_, room)| *room).collect()
    }

    pub fn next_us(&self) -> Option<u64> {
        self.queue.first().map(|(at_us, _)| *at_us)
    }
}
