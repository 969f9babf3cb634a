//! Runs each stage on a thread of its own, so that no stage holds up another or the network.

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
    /// Each with its generation, so that a replaced stage's reports are ignored.
    threads: BTreeMap<StageId, (u64, StageThread)>,
    generation: u64,
    report_sender: UnboundedSender<(StageId, u64, StageReport)>,
    reports: UnboundedReceiver<(StageId, u64, StageReport)>,
}

enum StageThread {
    /// For a feature, which takes less time than waking a thread does.
    Inline(Box<StageExecutor>),
    /// The thread ends when this is dropped, and its programs with it.
    Thread { orders: mpsc::Sender<StageOrder>, _lease: Lease },
}

impl StageThreads {
    pub fn new(programs: Programs) -> Self {
        let (report_sender, reports) = unbounded_channel();
        Self { programs, threads: BTreeMap::new(), generation: 0, report_sender, reports }
    }

    /// Starts on an order. Its report comes from [`next`](Self::next).
    pub fn take(&mut self, stage_id: StageId, order: StageOrder) {
        if let StageOrder::SetUp { role, .. } = &order {
            self.generation += 1;
            let thread = match role.config.scorer {
                Scorer::Feature => Ok(StageThread::Inline(Box::default())),
                _ => self.spawn(stage_id),
            };
            match thread {
                Ok(thread) => self.threads.insert(stage_id, (self.generation, thread)),
                Err(error) => {
                    self.threads
                        .insert(stage_id, (self.generation, StageThread::Inline(Box::default())));
                    let trouble = Some(format!("cannot start a thread: {error}"));
                    let _ = self.report_sender.send((
                        stage_id,
                        self.generation,
                        StageReport::Fitness(trouble),
                    ));
                    return;
                }
            };
        }
        match self.threads.get_mut(&stage_id) {
            Some((generation, StageThread::Inline(executor))) => {
                _ = self.report_sender.send((
                    stage_id,
                    *generation,
                    executor.carry_out(order, &self.programs),
                ))
            }
            Some((_, StageThread::Thread { orders, .. })) => _ = orders.send(order),
            None => {}
        }
    }

    fn spawn(&self, stage_id: StageId) -> std::io::Result<StageThread> {
        let ((orders, inbox), lease) = (mpsc::channel(), Lease::default());
        let (programs, report_sender, generation) =
            (self.programs.under(&lease), self.report_sender.clone(), self.generation);
        std::thread::Builder::new().name(format!("stage {}", stage_id.stage)).spawn(move || {
            let mut executor = StageExecutor::default();
            for order in inbox {
                let _ = report_sender.send((
                    stage_id,
                    generation,
                    carry_out(&mut executor, order, &programs),
                ));
            }
        })?;
        Ok(StageThread::Thread { orders, _lease: lease })
    }

    /// Ends the stages, and so the programs, that are no longer wanted.
    pub fn retain(&mut self, is_wanted: impl Fn(StageId) -> bool) {
        self.threads.retain(|stage_id, _| is_wanted(*stage_id));
    }

    /// Ends every stage, and waits until its programs are gone.
    pub async fn close(self) {
        let Self { threads, report_sender, mut reports, .. } = self;
        drop((threads, report_sender));
        // A thread drops its sender only after its executor, and so its programs.
        let all_gone = async { while reports.recv().await.is_some() {} };
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, all_gone).await;
    }

    /// The next report. It is safe to cancel.
    pub async fn next(&mut self) -> (StageId, StageReport) {
        loop {
            if let Some((stage_id, generation, report)) = self.reports.recv().await
                && self.threads.get(&stage_id).is_some_and(|(current, _)| *current == generation)
            {
                return (stage_id, report);
            }
        }
    }
}

/// A decoder that panics on some picture must lose only that item, and not the stage.
fn carry_out(executor: &mut StageExecutor, order: StageOrder, programs: &Programs) -> StageReport {
    const CAUSE: &str = "the stage panicked; the worker's log says where";
    let failure = match &order {
        StageOrder::SetUp { .. } => StageReport::Fitness(Some(CAUSE.to_owned())),
        StageOrder::Score(key, work) => StageReport::Scored {
            source: work.source,
            key: *key,
            outcome: Err(StageFault::of_item(CAUSE)),
        },
    };
    catch_unwind(AssertUnwindSafe(|| executor.carry_out(order, programs))).unwrap_or(failure)
}
