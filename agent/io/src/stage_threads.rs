//! Carries out orders on a thread for each post, so that no stage holds up another or the network.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::Duration;

use fogline_core::kinds::chain::{Scorer, StageFault};
use fogline_host::stages::{Lease, Programs, StageExecutor, StageId, StageOrder, StageReport};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// A program is ended well within this. A model cannot be interrupted, and is left to the exit.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The machines bound how many orders are open, so these queues need no bound of their own.
pub struct StageThreads {
    programs: Programs,
    /// Each with the number of the set-up that made it.
    hands: BTreeMap<StageId, (u64, StageThread)>,
    set_ups: u64,
    reporter: UnboundedSender<(StageId, u64, StageReport)>,
    reports: UnboundedReceiver<(StageId, u64, StageReport)>,
}

enum StageThread {
    /// For a feature, which takes less time than waking a thread does.
    Inline(Box<StageExecutor>),
    /// The thread ends when this is dropped, and its programs with it.
    Thread { orders: mpsc::Sender<StageOrder>, _lease: Lease },
}

impl StageThreads {
    /// One with no posts.
    pub fn new(programs: Programs) -> Self {
        let (reporter, reports) = unbounded_channel();
        Self { programs, hands: BTreeMap::new(), set_ups: 0, reporter, reports }
    }

    /// Starts on an order. Its report comes from [`next`](Self::next).
    pub fn take(&mut self, post: StageId, order: StageOrder) {
        if let StageOrder::SetUp { role, .. } = &order {
            self.set_ups += 1;
            let hand = match role.recipe.scorer {
                Scorer::Feature => Ok(StageThread::Inline(Box::default())),
                _ => self.hire(post),
            };
            match hand {
                Ok(hand) => self.hands.insert(post, (self.set_ups, hand)),
                Err(error) => {
                    self.hands.insert(post, (self.set_ups, StageThread::Inline(Box::default())));
                    let trouble = Some(format!("cannot start a thread: {error}"));
                    let _ = self.reporter.send((post, self.set_ups, StageReport::Fitness(trouble)));
                    return;
                }
            };
        }
        match self.hands.get_mut(&post) {
            Some((set_up, StageThread::Inline(bench))) => {
                _ = self.reporter.send((post, *set_up, bench.carry_out(order, &self.programs)))
            }
            Some((_, StageThread::Thread { orders, .. })) => _ = orders.send(order),
            None => {}
        }
    }

    fn hire(&self, post: StageId) -> std::io::Result<StageThread> {
        let ((orders, inbox), lease) = (mpsc::channel(), Lease::default());
        let (programs, reporter, set_up) =
            (self.programs.under(&lease), self.reporter.clone(), self.set_ups);
        std::thread::Builder::new().name(format!("stage {}", post.stage)).spawn(move || {
            let mut bench = StageExecutor::default();
            for order in inbox {
                let _ = reporter.send((post, set_up, carry_out(&mut bench, order, &programs)));
            }
        })?;
        Ok(StageThread::Thread { orders, _lease: lease })
    }

    /// Ends the stages, and so the programs, that are no longer wanted.
    pub fn retain(&mut self, is_wanted: impl Fn(StageId) -> bool) {
        self.hands.retain(|post, _| is_wanted(*post));
    }

    /// Ends every stage, and waits until its programs are gone.
    pub async fn close(self) {
        let Self { hands, reporter, mut reports, .. } = self;
        drop((hands, reporter));
        // A thread lets go of its reporter after its bench.
        let all_gone = async { while reports.recv().await.is_some() {} };
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, all_gone).await;
    }

    /// The next report. It is safe to cancel.
    pub async fn next(&mut self) -> (StageId, StageReport) {
        loop {
            if let Some((post, set_up, report)) = self.reports.recv().await
                && self.hands.get(&post).is_some_and(|(current, _)| *current == set_up)
            {
                return (post, report);
            }
        }
    }
}

/// A decoder that panics on some picture must cost that item, and not the post.
fn carry_out(bench: &mut StageExecutor, order: StageOrder, programs: &Programs) -> StageReport {
    const CAUSE: &str = "the stage panicked; the worker's log says where";
    let failure = match &order {
        StageOrder::SetUp { .. } => StageReport::Fitness(Some(CAUSE.to_owned())),
        StageOrder::Score(key, work) => StageReport::Scored {
            source: work.source,
            key: *key,
            outcome: Err(StageFault::of_item(CAUSE)),
        },
    };
    catch_unwind(AssertUnwindSafe(|| bench.carry_out(order, programs))).unwrap_or(failure)
}
