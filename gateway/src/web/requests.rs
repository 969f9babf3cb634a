//! A handler's way to the gateway: a short queue, and a ration of the gateway's time.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fogline_engine::clock::Now;
use fogline_engine::gateway::Gateway;
use fogline_engine::monitor::{BrokerStatus, Overview};
use fogline_engine::task::Receipt;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout};

use super::contributions::ContributionWorker;

/// How long an answer of the gateway's is waited for.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
/// All who look get one part in this many of the gateway's time, and can save up for this long.
const TIME_SHARE: u32 = 10;
const SAVINGS: Duration = Duration::from_secs(2);

/// What only the gateway's own thread can answer.
pub(crate) enum Request {
    /// Whether the broker is connected.
    Health(oneshot::Sender<bool>),
    Label {
        task: String,
        payload: Bytes,
        reply: LabelReply,
    },
    /// Copies something out. Encoding and sending it is left to the HTTP thread.
    Look(Box<dyn FnOnce(GatewayAccess<'_>) + Send>),
}

pub(crate) type LabelReply = oneshot::Sender<Result<Receipt, LabelRefusal>>;

/// Why a label has no receipt.
pub(crate) enum LabelRefusal {
    /// With advice.
    NoSuchTask(String),
    Flood,
}

/// What there is to look at.
pub(crate) struct GatewayAccess<'a> {
    pub gateway: &'a mut Gateway,
    pub now: Now,
    pub broker: BrokerStatus,
}

impl GatewayAccess<'_> {
    pub(super) fn overview(&mut self) -> Overview {
        self.gateway.overview(self.now, self.broker.clone())
    }
}

#[derive(Clone)]
pub(super) struct RequestQueue {
    requests: mpsc::Sender<Request>,
    /// When the time that has been taken so far is paid for.
    paid_at: Arc<Mutex<Instant>>,
    pub appraiser: ContributionWorker,
}

impl RequestQueue {
    pub fn new(requests: mpsc::Sender<Request>) -> Self {
        Self {
            requests,
            paid_at: Arc::new(Mutex::new(Instant::now())),
            appraiser: ContributionWorker::default(),
        }
    }

    /// `None` if no answer came in time.
    pub async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        let exchange = async {
            self.requests.send(request(reply)).await.ok()?;
            answer.await.ok()
        };
        timeout(PATIENCE, exchange).await.ok()?
    }

    /// Has the gateway's thread run `look`, one at a time. `None` if that did not happen in time.
    pub async fn look<T: Send + 'static>(
        &self,
        look: impl FnOnce(GatewayAccess<'_>) -> T + Send + 'static,
    ) -> Option<T> {
        let turn = async {
            let paid_at = Arc::clone(&self.paid_at).lock_owned().await;
            sleep_until(paid_at.checked_sub(SAVINGS).unwrap_or(*paid_at)).await;
            paid_at
        };
        let mut paid_at = timeout(PATIENCE, turn).await.ok()?;
        // The bill is written there, so that hanging up does not escape it.
        let request = |reply: oneshot::Sender<T>| {
            Request::Look(Box::new(move |scene| {
                let start = Instant::now();
                let seen = look(scene);
                *paid_at = start.max(*paid_at) + start.elapsed() * TIME_SHARE;
                let _ = reply.send(seen);
            }))
        };
        self.ask(request).await
    }
}

#[cfg(test)]
mod tests {
    use fogline_engine::testing::deployment;
    use fogline_io::process::block_on;

    use super::*;

    #[test]
    fn those_who_look_without_pause_get_a_tenth_of_the_gateways_time() {
        let (sender, mut requests) = mpsc::channel(16);
        let (desk, mut gateway) = (RequestQueue::new(sender), Gateway::new(&deployment(""), 0, 0));
        let (work, start) = (Duration::from_millis(50), Instant::now());
        let serve = async {
            while let Some(Request::Look(look)) = requests.recv().await {
                let now = Now { instant: Default::default(), unix_us: 0 };
                let broker = BrokerStatus::default();
                look(GatewayAccess { gateway: &mut gateway, now, broker });
            }
        };
        let look = async move {
            for _ in 0..7 {
                desk.look(move |_| std::thread::sleep(work)).await.unwrap();
            }
        };
        let both = async {
            tokio::join!(serve, look);
            Ok(())
        };
        block_on(both).unwrap();
        assert!(start.elapsed() + SAVINGS >= 6 * work * TIME_SHARE);
    }
}
