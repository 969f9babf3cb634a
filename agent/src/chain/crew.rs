//! Carries out orders on a thread for each post, so that no stage holds up another or the network.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::Duration;

use fogline_core::internal::chain::{Fault, Scorer};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::stage::Lease;
use super::{Bench, Order, Post, Programs, Report};

/// A program is ended well within this. A model cannot be interrupted, and is left to the exit.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The machines bound how many orders are open, so these queues need no bound of their own.
pub struct Crew {
    programs: Programs,
    /// Each with the number of the set-up that made it.
    hands: BTreeMap<Post, (u64, Hand)>,
    set_ups: u64,
    reporter: UnboundedSender<(Post, u64, Report)>,
    reports: UnboundedReceiver<(Post, u64, Report)>,
}

enum Hand {
    /// For a feature, which takes less time than waking a thread does.
    Inline(Box<Bench>),
    /// The thread ends when this is dropped, and its programs with it.
    Thread { orders: mpsc::Sender<Order>, _lease: Lease },
}

impl Crew {
    /// One with no posts.
    pub fn new(programs: Programs) -> Self {
        let (reporter, reports) = unbounded_channel();
        Self { programs, hands: BTreeMap::new(), set_ups: 0, reporter, reports }
    }

    /// Starts on an order. Its report comes from [`next`](Self::next).
    pub fn take(&mut self, post: Post, order: Order) {
        if let Order::SetUp { role, .. } = &order {
            self.set_ups += 1;
            let hand = match role.recipe.scorer {
                Scorer::Feature => Ok(Hand::Inline(Box::default())),
                _ => self.hire(post),
            };
            match hand {
                Ok(hand) => self.hands.insert(post, (self.set_ups, hand)),
                Err(error) => {
                    self.hands.insert(post, (self.set_ups, Hand::Inline(Box::default())));
                    let trouble = Some(format!("cannot start a thread: {error}"));
                    let _ = self.reporter.send((post, self.set_ups, Report::Fitness(trouble)));
                    return;
                }
            };
        }
        match self.hands.get_mut(&post) {
            Some((set_up, Hand::Inline(bench))) => {
                _ = self.reporter.send((post, *set_up, bench.carry_out(order, &self.programs)))
            }
            Some((_, Hand::Thread { orders, .. })) => _ = orders.send(order),
            None => {}
        }
    }

    fn hire(&self, post: Post) -> std::io::Result<Hand> {
        let ((orders, inbox), lease) = (mpsc::channel(), Lease::default());
        let (programs, reporter, set_up) =
            (self.programs.under(&lease), self.reporter.clone(), self.set_ups);
        std::thread::Builder::new().name(format!("stage {}", post.stage)).spawn(move || {
            let mut bench = Bench::default();
            for order in inbox {
                let _ = reporter.send((post, set_up, carry_out(&mut bench, order, &programs)));
            }
        })?;
        Ok(Hand::Thread { orders, _lease: lease })
    }

    /// Ends the stages, and so the programs, that are no longer wanted.
    pub fn retain(&mut self, is_wanted: impl Fn(Post) -> bool) {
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
    pub async fn next(&mut self) -> (Post, Report) {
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
fn carry_out(bench: &mut Bench, order: Order, programs: &Programs) -> Report {
    const CAUSE: &str = "the stage panicked; the worker's log says where";
    let failure = match &order {
        Order::SetUp { .. } => Report::Fitness(Some(CAUSE.to_owned())),
        Order::Score(key, work) => {
            Report::Scored { source: work.source, key: *key, outcome: Err(Fault::of_item(CAUSE)) }
        }
    };
    catch_unwind(AssertUnwindSafe(|| bench.carry_out(order, programs))).unwrap_or(failure)
}
