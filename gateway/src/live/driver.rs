//! Drives the gateway from tokio: MQTT and timers in, MQTT and logs out.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use fogline_agent::internal::{BrokerAddress, Connection, Incoming, Session};
use tracing::info;

use super::Clocks;
use super::log::Log;
use crate::deployment::Deployment;
use crate::engine::{Gateway, Now, Output, Rejection};

/// Learners need their random draws to be fair, not secret.
pub(crate) const LIVE_SEED: u64 = 0;
const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// Runs a deployment's gateway until `stop`.
pub(crate) async fn serve(
    deployment: &Arc<Deployment>,
    broker: BrokerAddress,
    stop: impl Future<Output = ()>,
) {
    let gateway = Gateway::new(deployment, LIVE_SEED, fastrand::u16(..));
    let session = Session {
        client_id: format!("fogline:{}", deployment.name),
        keep_alive: KEEP_ALIVE,
        filters: gateway.filters(),
        will: None,
    };
    let mut driver = Driver {
        deployment,
        gateway,
        connection: Connection::open(broker, session),
        log: Log::default(),
    };
    let (mut clocks, mut stop) = (Clocks::start(), pin!(stop));
    let mut wake_up = None;
    loop {
        let incoming = tokio::select! {
            () = &mut stop => break,
            incoming = driver.connection.next() => Some(incoming),
            () = clocks.monotonic.sleep_until(wake_up) => None,
        };
        let now = clocks.now();
        driver.handle(now, incoming);
        driver.flush(now);
        wake_up = driver.gateway.poll_timeout(now);
    }
    let ignored: Vec<_> = driver
        .gateway
        .rejections()
        .iter()
        .map(|(rejection, count)| format!("{count} {rejection}"))
        .collect();
    info!(
        "stopping. Messages ignored: {}",
        if ignored.is_empty() { "none".to_owned() } else { ignored.join(", ") }
    );
    driver.connection.close().await;
}

struct Driver<'a> {
    deployment: &'a Deployment,
    gateway: Gateway,
    connection: Connection,
    log: Log,
}

impl Driver<'_> {
    fn handle(&mut self, now: Now, incoming: Option<Incoming>) {
        match incoming {
            None => self.gateway.handle_timeout(now),
            Some(Incoming::Connected) => self.gateway.handle_connected(now),
            Some(Incoming::Disconnected) => self.gateway.handle_disconnected(),
            Some(Incoming::Message { topic, payload, retained }) => {
                self.gateway.handle_publication(now, &topic, &payload, retained)
            }
            Some(Incoming::Refused) => {
                self.gateway.reject("the broker".to_owned(), Rejection::Oversize)
            }
        }
    }

    fn flush(&mut self, now: Now) {
        while let Some(transmit) = self.gateway.poll_transmit(now) {
            self.connection.publish(self.gateway.topic_of(&transmit), transmit.packet);
        }
        while let Some(output) = self.gateway.poll_output() {
            if let Some((topic, payload)) = self.gateway.publication_of(&output) {
                self.connection.publish(topic, payload);
            }
            if let Output::Notice { task, notice } = &output {
                self.log.write(task.map(|task| self.deployment.tasks[task].name.as_str()), notice);
            }
        }
    }
}
