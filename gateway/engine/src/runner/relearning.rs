//! Hands out the work of deriving a task's models again, and takes its results.

use fogline_core::Instant;
use fogline_core::delivery::Backoff;
use fogline_core::time::SECOND_US;

use super::{Outputs, TaskRunner};
use crate::clock::Now;
use crate::history::{Progress, Relearned, RelearningWork};
use crate::task::Notice;

const RETRIES: Backoff = Backoff { first_us: SECOND_US, cap_us: 300 * SECOND_US };

#[derive(Default)]
pub struct RelearningState {
    /// Of the one that is running, and since when.
    running: Option<(Progress, Instant)>,
    /// How many have been finished since every model was last up to date.
    finished: usize,
    failures: u8,
    not_before: Instant,
}

impl TaskRunner {
    /// When it next has a model to derive.
    pub(crate) fn relearning_due(&self) -> Option<Instant> {
        let is_wanted = self.relearning.running.is_none() && self.engine.stale_models() > 0;
        is_wanted.then_some(self.relearning.not_before)
    }

    pub(crate) fn start_relearning(&mut self, now: Now) -> Option<(Progress, RelearningWork)> {
        let (work, progress) = (self.engine.start_relearning(&self.history)?, Progress::default());
        self.relearning.running = Some((progress.clone(), now.instant));
        Some((progress, work))
    }

    pub(crate) fn awaits(&self, relearned: &Relearned) -> bool {
        self.relearning.running.as_ref().is_some_and(|(own, _)| own.is(&relearned.progress))
    }

    pub(crate) fn finish_relearning(
        &mut self,
        now: Now,
        relearned: Relearned,
        outputs: &mut Outputs,
    ) {
        let Some((_, since)) = self.relearning.running.take() else { return };
        let Relearned { result, damaged_rows, .. } = relearned;
        if damaged_rows > 0 {
            self.notice(outputs, Notice::ReadingsDamaged { rows: damaged_rows });
        }
        let state = &mut self.relearning;
        let rest_us = match &result {
            // Labels that keep coming late get at most half of a core.
            Ok(_) => now.instant.since(since),
            Err(_) => RETRIES.delay_us(state.failures),
        };
        state.failures = if result.is_ok() { 0 } else { state.failures.saturating_add(1) };
        (state.not_before, state.finished) = (now.instant.after(rest_us), state.finished + 1);
        let failed = |error| self.notice(outputs, Notice::RelearningFailed(error));
        let derived = result.map_err(failed).ok();
        self.with_engine(now, outputs, |engine, context| {
            engine.finish_relearning(derived, context)
        });
        if self.engine.stale_models() == 0 {
            self.relearning.finished = 0;
        }
    }

    /// The share that is done, while any model is behind its labels.
    pub fn relearning_progress(&self) -> Option<f64> {
        let RelearningState { running, finished, .. } = &self.relearning;
        let left = self.engine.stale_models() + usize::from(running.is_some());
        let under_way = running.as_ref().map_or(0.0, |(progress, _)| progress.share());
        (left > 0).then(|| (*finished as f64 + f64::from(under_way)) / (finished + left) as f64)
    }
}
