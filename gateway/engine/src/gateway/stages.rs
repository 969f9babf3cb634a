//! The gateway's dealings with stages: its own, and the models of its devices'.

use fogline_core::Channel;
use fogline_core::model::ModelTransfer;
use fogline_core::wire::{decode, to_vec};
use fogline_host::stages::{StageId, StageOrder, StageReport};

use super::machine::{Gateway, memberships};
use crate::clock::Now;
use crate::devices::{GatewayTransmit, Rejection};
use crate::kinds::chain::ChainStatus;

impl Gateway {
    /// The next thing for one of its own stages to do. Drain it with the rest.
    pub fn poll_order(&mut self, now: Now) -> Option<(StageId, StageOrder)> {
        self.tasks.iter_mut().find_map(|task| {
            let (stage, order) = task.engine.poll_order(now.instant, task.plan.models())?;
            Some((StageId { channel: task.plan.id.into(), stage }, order))
        })
    }

    pub fn handle_report(&mut self, now: Now, post: StageId, report: StageReport) {
        if let Some(task) = self.task_on.get(&post.channel).map(|task| &mut self.tasks[*task]) {
            task.watch_clock(now, &mut self.outputs);
            task.handle_report(now, post.stage, report, &mut self.outputs);
            task.advance(now, &mut self.outputs);
        }
    }

    /// How a task stands, if it is a chain.
    pub fn standing(&self, task: usize) -> Option<ChainStatus> {
        self.tasks[task].engine.standing()
    }

    /// Answers a device that asks for a piece of its head start, or of a model of one of its tasks.
    pub(super) fn handle_fetch(
        &mut self,
        now: Now,
        device: usize,
        packet: &[u8],
    ) -> Result<(), Rejection> {
        let ModelTransfer::Fetch { file, offset } = decode(packet)? else {
            return Err(Rejection::Malformed);
        };
        // After a restart of the gateway, a device asks on before it says hello again.
        let allowed = &mut self.callers[device].as_mut().ok_or(Rejection::Stale)?.fetches_allowed;
        if allowed.is_spent(now.instant) {
            return Err(Rejection::Flood);
        }
        let whole = memberships(&mut self.tasks, device)
            .find_map(|(task, member)| {
                let head_start = task.head_starts.of(member).filter(|(own, _)| *own == file);
                task.plan.models().get(&file).or(head_start.map(|(_, bytes)| bytes)).cloned()
            })
            .ok_or(Rejection::Stale)?;
        let rest = whole.get(offset as usize..).unwrap_or_default();
        let bytes = rest.chunks(ModelTransfer::PIECE_BYTES).next().ok_or(Rejection::Malformed)?;
        allowed.pay(ModelTransfer::PIECE_BYTES as u64);
        let packet = to_vec(&ModelTransfer::Supply { file, offset, bytes });
        self.replies.push_back(GatewayTransmit { device, channel: Channel::CONTROL, packet });
        Ok(())
    }
}
