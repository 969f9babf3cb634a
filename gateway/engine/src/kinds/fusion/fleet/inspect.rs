//! What a fleet shows of its rooms.

use std::ops::Range;

use fogline_core::Key;
use fogline_learn::LabelledSample;

use super::engine::Fleet;
use crate::kinds::fusion::room::Room;
use crate::task::{Inspect, PastDecision, PastDecisions, SiteVote};

impl<R: Room> Inspect for Fleet<R> {
    fn records(&self, room: usize, during_us: Range<u64>) -> PastDecisions<'_> {
        self.rooms[room].past(during_us)
    }

    fn explain(&self, room: usize, key: Key) -> Option<(PastDecision, Vec<SiteVote>)> {
        self.rooms[room].site_votes(key, self.models.of(room))
    }

    fn sample(&self, room: usize) -> Option<LabelledSample> {
        Some(self.rooms[room].examples(self.models.of(room)))
    }
}
