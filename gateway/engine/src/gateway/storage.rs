//! Recovering tasks, handing batches to the store, and changing the deployment.

use std::sync::Arc;

use super::machine::Gateway;
use crate::batch::{Batch, WriteError};
use crate::clock::Now;
use crate::deployment::Deployment;
use crate::journal::Journal;
use crate::runner::{RecoveredTask, SnapshotLag};
use crate::task::{Step, Steps};

/// The sizes of a recovered task in the store.
#[derive(Clone, Copy, Debug)]
pub struct StoredSizes {
    pub snapshot_bytes: usize,
    /// Of the records after the snapshot.
    pub record_bytes: usize,
}

impl Gateway {
    /// Has everything stored from now on. Drain [`poll_write`](Self::poll_write) with the rest.
    pub fn keep_journal(&mut self, now: Now) {
        self.journal = Some(Journal::new(self.deployment.store, now));
        self.start_steps();
    }

    fn start_steps(&mut self) {
        for task in &mut self.tasks[..self.deployment.tasks.len()] {
            task.steps = Some(Steps::default());
            task.await_storage();
        }
    }

    /// Has a task go on from where it was. Without `stored`, the store needs a new snapshot of it.
    pub fn recover(
        &mut self,
        now: Now,
        task: usize,
        RecoveredTask(old): RecoveredTask,
        stored: Option<StoredSizes>,
    ) {
        let task = &mut self.tasks[task];
        let is_unchanged = task.take_over_from(old, self.seed, &mut self.outputs);
        if let Some(StoredSizes { snapshot_bytes, record_bytes }) = stored.filter(|_| is_unchanged)
        {
            task.lag =
                SnapshotLag { is_break: false, snapshot_bytes, record_bytes, since: now.instant };
        }
        if self.journal.is_some() {
            task.await_storage();
        }
        task.engine.handle_restart();
        task.note(now, Step::Restart);
    }

    /// Changes to another deployment of the same name. Tasks that are as before do not notice.
    pub fn reload(&mut self, now: Now, deployment: &Arc<Deployment>) {
        let mut old = std::mem::replace(self, Self::new(deployment, self.seed, self.first_epoch));
        for (name, hello) in old.deployment.devices.iter().zip(old.hellos) {
            if let Some(device) = deployment.device(name) {
                self.hellos[device] = hello;
            }
        }
        (self.journal, self.rejections, self.outputs) = (old.journal, old.rejections, old.outputs);
        self.is_monitored = old.is_monitored;
        if let Some(journal) = &mut self.journal {
            journal.settings = deployment.store;
            journal.collect(now, &mut old.tasks);
        }
        self.handle_connected(now);
        for old in old.tasks {
            let Some(task) = deployment.task(&old.plan.name).map(|place| &mut self.tasks[place])
            else {
                continue;
            };
            let lag = old.lag;
            if task.take_over_from(old, self.seed, &mut self.outputs) {
                task.lag = lag;
            }
        }
        if self.journal.is_some() {
            self.start_steps();
        }
    }

    /// The next batch to write, if one is due and none is being written.
    pub fn poll_write(&mut self, now: Now) -> Option<Batch> {
        self.journal.as_mut()?.poll_write(now, &mut self.tasks, &mut self.outputs)
    }

    /// Takes a batch back. One that failed is tried again, as part of a later one.
    pub fn handle_written(&mut self, batch: Batch, outcome: Result<(), WriteError>) {
        if let Some(journal) = &mut self.journal {
            journal.handle_written(batch, outcome, &mut self.tasks, &mut self.outputs);
        }
    }

    /// A batch of everything so far, with snapshots. None may be being written.
    pub fn poll_last_write(&mut self, now: Now) -> Option<Batch> {
        Some(self.journal.as_mut()?.seal(now, &mut self.tasks, true))
    }

    /// Whether another [last write](Self::poll_last_write) would have more snapshots.
    pub fn owes_snapshots(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.owes_snapshots)
    }

    /// What was stored is gone, so every task needs a new snapshot.
    pub fn handle_store_lost(&mut self) {
        self.tasks.iter_mut().for_each(|task| task.lag.is_break = true);
    }

    /// How many labels a task has ever learned.
    pub fn labels_learned(&self, task: usize) -> u64 {
        self.tasks[task].engine.labels_learned()
    }

    #[cfg(any(test, feature = "testing"))]
    pub fn engine_state(&self, task: usize) -> Vec<u8> {
        self.tasks[task].engine_state()
    }

    #[cfg(any(test, feature = "testing"))]
    pub fn snapshot(&self, task: usize) -> Vec<u8> {
        self.tasks[task].snapshot()
    }
}
