//! Has stale models derived again, one at a time.

use fogline_core::Instant;

use super::machine::Gateway;
use crate::clock::Now;
use crate::history::{Relearned, Relearning};

impl Gateway {
    /// Work for the driver to [run](Relearning::run) and [hand back](Self::handle_relearned). Drain it with the rest.
    pub fn poll_relearning(&mut self, now: Now) -> Option<Relearning> {
        let (due, place) = self.next_relearning()?;
        let (progress, work) =
            Some(&mut self.tasks[place]).filter(|_| due <= now.instant)?.start_relearning(now)?;
        self.is_relearning = true;
        Some(Relearning { readings: self.readings_query(place), progress, work })
    }

    /// The result for a task that has changed meanwhile is dropped.
    pub fn handle_relearned(&mut self, now: Now, relearned: Relearned) {
        self.is_relearning = false;
        if let Some(task) = self.tasks.iter_mut().find(|task| task.awaits(&relearned)) {
            task.finish_relearning(now, relearned, &mut self.outputs);
        }
    }

    /// When and for which task. The one that has rested longest goes first.
    pub(super) fn next_relearning(&self) -> Option<(Instant, usize)> {
        let tasks = self.tasks.iter().enumerate().filter(|_| !self.is_relearning);
        tasks.filter_map(|(place, task)| Some((task.relearning_due()?, place))).min()
    }
}
