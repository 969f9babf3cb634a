//! What a fleet shows of its rooms.

use std::ops::Range;

use fogline_core::Key;
use fogline_learn::{HeldOutScore, LabelledSample};

use super::engine::Fleet;
use crate::history::RecordReader;
use crate::kinds::fusion::room::Room;
use crate::task::{Inspect, PastDecision, PastDecisions, SiteVote};

impl<R: Room> Inspect for Fleet<R> {
    fn records(&self, room: usize, during_us: Range<u64>) -> PastDecisions<'_> {
        self.rooms[room].past(during_us)
    }

    fn explain(&self, room: usize, key: Key) -> Option<(PastDecision, Vec<SiteVote>)> {
        self.rooms[room].site_votes(key, self.models.of(room))
    }

    fn held_out_scores(&self) -> Option<Vec<HeldOutScore>> {
        self.models.held_out_scores()
    }

    fn own_held_out_scores(&self, room: usize) -> Option<Vec<HeldOutScore>> {
        self.models.own_held_out_scores(room)
    }

    fn learning_curve(&self, sizes: &[usize]) -> Vec<(usize, Vec<HeldOutScore>)> {
        self.models.learning_curve(sizes)
    }

    fn record_reader(&self, room: usize) -> Option<Box<dyn RecordReader>> {
        self.models.record_reader(&self.names[room])
    }

    fn sample(&self, room: usize) -> Option<LabelledSample> {
        Some(self.rooms[room].examples(self.models.of(room)))
    }
}
