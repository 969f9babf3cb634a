//! Saving and restoring a task: its engine, and what it still owes its members.

use fogline_core::RestoreError;
use fogline_core::internal::{Format, Stored, require};

use super::Gateway;

const TASK: Format = Format { name: "task", version: 1 };

impl Gateway {
    pub fn snapshot(&self, task: usize) -> Vec<u8> {
        let task = &self.tasks[task];
        TASK.seal_to_vec(|out| {
            out.put(task.plan().name.as_str());
            task.engine.save(out);
            task.roster.all().iter().for_each(|member| member.link.save(out));
        })
    }

    /// Gives a task of a new gateway the state of a snapshot.
    pub fn restore(mut self, task: usize, snapshot: &[u8]) -> Result<Self, RestoreError> {
        let task = &mut self.tasks[task];
        TASK.open(snapshot, |from| {
            require(from.get::<&str>()? == task.plan().name)?;
            task.engine.restore(from)?;
            (0..task.roster.all().len())
                .try_for_each(|member| task.roster.touch(member).link.restore(from))
        })?;
        Ok(self)
    }
}
