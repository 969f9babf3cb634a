//! Saves what a replay has learned in a state folder, for `run` to start from.

use std::path::Path;

use fogline_engine::task::TaskPlan;
use fogline_host::failure::Failure;
use fogline_host::wording::quoted;

use super::player::Player;
use crate::store::Store;

/// The folder is locked before the replay starts, so that a refusal comes at once.
pub(crate) struct PretrainedState(Store);

impl PretrainedState {
    /// Refuses a folder that already has the task, whose model would be overwritten.
    pub fn open(folder: &Path, plan: &TaskPlan) -> Result<Self, Failure> {
        let store = Store::lock(folder)?;
        if store.has_task(&plan.name)? {
            return Err(Failure::BadInput(format!(
                "{} already has what task {} has learned, and a replay would replace that. Give --state-dir another folder, or delete this one",
                folder.display(),
                quoted(&plan.name)
            )));
        }
        Ok(Self(store))
    }

    pub fn leave(mut self, player: &mut Player, had_dates: bool) -> Result<(), Failure> {
        let Player { deployment, world, evaluator, .. } = player;
        // The labels that a delay still holds back are the user's too.
        evaluator.reveal_due(u64::MAX, world);
        world.settle_history();
        // The deployment has one task, so its devices are that task's members.
        let channel = deployment.tasks[0].id.into();
        let task = world.gateway.task_mut(0);
        task.head_starts = world.hosts.iter_mut().map(|host| host.head_start(channel)).collect();
        task.end_replay(had_dates);
        world.gateway.keep_journal(world.now);
        let batch = world.gateway.poll_last_write(world.now);
        self.0.write(&batch, deployment).map(drop).map_err(|error| Failure::Other(error.cause))
    }
}
