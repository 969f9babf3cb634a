//! Checks the decisions of the deciding site in a peers task.

use fogline_engine::task::{Decision, DecisionStatus};

use super::scenario::{LEAK_CYCLE, leaks};
use super::trial::TICKS_PER_SLOT;

#[derive(Default)]
pub(super) struct SiteAuditor {
    decisions: Vec<Decision>,
    /// Since its last decision. `None` until it has decided since it was last disturbed.
    idle_ticks: Option<u64>,
}

impl SiteAuditor {
    /// A site that has lost its model needs to see some leaks.
    pub const RELEARNING_SLOTS: u64 = 3 * LEAK_CYCLE;
    /// A new role costs the slot in which it comes.
    const MOST_IDLE_SLOTS: u64 = 3;

    /// A site goes on deciding, whatever becomes of the gateway, the broker and its neighbours.
    pub fn handle_tick(&mut self, decisions: impl Iterator<Item = Decision>, is_undisturbed: bool) {
        let before = self.decisions.len();
        self.decisions.extend(
            decisions.inspect(|decision| assert!((0.0..=1.0).contains(&decision.confidence()))),
        );
        let idle_ticks = if self.decisions.len() > before {
            Some(0)
        } else {
            self.idle_ticks.map(|ticks| ticks + 1)
        };
        self.idle_ticks = idle_ticks.filter(|_| is_undisturbed);
        assert!(
            self.idle_ticks <= Some(Self::MOST_IDLE_SLOTS * TICKS_PER_SLOT),
            "the site has stalled after {:?}",
            self.decisions.last()
        );
    }

    /// The last cycle has every slot and every vote, and its alarms are for the leak.
    pub fn check_health(&self) {
        let last = &self.decisions[self.decisions.len() - LEAK_CYCLE as usize..];
        assert!(
            last.windows(2).all(|pair| pair[0].key.next() == pair[1].key),
            "slots are being skipped"
        );
        assert!(last.iter().all(|decision| decision.status == DecisionStatus::Ok), "{last:?}");
        let alarms =
            last.iter().filter(|decision| decision.vote.is_some_and(|vote| vote.class.0 == 1));
        let (right, wrong): (Vec<_>, Vec<_>) =
            alarms.map(|decision| decision.key).partition(|key| leaks(*key));
        assert!(
            !right.is_empty() && wrong.len() <= 3,
            "alarms at {right:?} are right, and at {wrong:?} wrong"
        );
    }
}
