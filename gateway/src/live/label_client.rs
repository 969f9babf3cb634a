//! Sends labels to a running gateway over MQTT, until each has its receipt.

use std::collections::BTreeMap;
use std::time::Duration;

use fogline_engine::gateway::PublicTopic;
use fogline_engine::labels::Label;
use fogline_host::failure::Failure;
use fogline_io::mqtt::{BrokerAddress, Connection, Incoming, Session};
use serde_json::Value;
use tokio::time::{Instant, interval, sleep_until};

/// The most labels that await their receipts.
const WINDOW: usize = 200;
const RESEND_EVERY: Duration = Duration::from_secs(2);

pub(crate) struct LabelClient<'a> {
    pub broker: BrokerAddress,
    pub deployment: &'a str,
    pub task: &'a str,
    /// How long to wait for the next receipt.
    pub timeout: Duration,
}

impl LabelClient<'_> {
    /// Calls `on_receipt` with each label's index and its receipt.
    pub async fn send_all(
        &self,
        labels: Vec<Label>,
        mut on_receipt: impl FnMut(usize, Value),
    ) -> Result<(), Failure> {
        let topic = |subject| {
            PublicTopic { deployment: self.deployment, subject, task: self.task }.to_string()
        };
        let sender = format!("{:012x}", fastrand::u64(..1 << 48));
        let session = Session {
            client_id: format!("fogline-{sender}"),
            keep_alive: Duration::from_secs(30),
            filters: vec![topic(PublicTopic::RECEIPTS)],
            will: None,
        };
        let mut connection = Connection::open(self.broker.clone(), session);
        let mut unsent = labels.into_iter().enumerate().peekable();
        let mut unanswered = BTreeMap::<usize, Vec<u8>>::new();
        let (mut is_connected, mut is_amending) = (false, false);
        let (mut resend, mut give_up) = (interval(RESEND_EVERY), Instant::now() + self.timeout);
        while unsent.peek().is_some() || !unanswered.is_empty() {
            // A correction is sent alone, so that it cannot be reordered with the label that it corrects.
            while is_connected
                && unanswered.len() < WINDOW
                && let Some((place, label)) = unsent
                    .next_if(|(_, it)| unanswered.is_empty() || !is_amending && it.action.is_none())
            {
                is_amending = label.action.is_some();
                let label = Label { id: Some(format!("{sender}-{place}").into()), ..label };
                let payload =
                    serde_json::to_vec(&label).map_err(|it| Failure::Other(it.to_string()))?;
                connection.publish(topic(PublicTopic::LABELS), payload.clone());
                unanswered.insert(place, payload);
                resend.reset();
            }
            tokio::select! {
                incoming = connection.next() => match incoming {
                    Incoming::Connected => is_connected = true,
                    Incoming::Disconnected => is_connected = false,
                    Incoming::Message { payload, .. } => {
                        let receipt: Value = serde_json::from_slice(&payload).unwrap_or_default();
                        let id = receipt["id"].as_str().and_then(|id| id.strip_prefix(&sender));
                        let place = id.and_then(|id| id.strip_prefix('-')?.parse().ok());
                        if let Some(place) = place.filter(|place| unanswered.remove(place).is_some()) {
                            on_receipt(place, receipt);
                            give_up = Instant::now() + self.timeout;
                        }
                    }
                    Incoming::Refused => {}
                },
                _ = resend.tick(), if is_connected => {
                    for payload in unanswered.values() {
                        connection.publish(topic(PublicTopic::LABELS), payload.clone());
                    }
                }
                () = sleep_until(give_up) => return Err(self.timeout_failure(is_connected, connection.failure())),
            }
        }
        connection.close().await;
        Ok(())
    }

    fn timeout_failure(&self, is_connected: bool, failure: Option<String>) -> Failure {
        let (broker, timeout) = (&self.broker, humantime::format_duration(self.timeout));
        let rights_hint = self.broker.credentials().username.as_ref();
        let rights_hint =
            rights_hint.map(|name| format!(" May {name:?} label this task?")).unwrap_or_default();
        Failure::Other(match (is_connected, failure) {
            (true, _) => format!(
                "no receipt came in {timeout}. Is the gateway of {:?} running on {broker}, and can it write its store?{rights_hint} Sending a label again is safe",
                self.deployment
            ),
            (false, Some(cause)) => cause,
            (false, None) => format!("there is no connection to {broker}. Is it running?"),
        })
    }
}
