//! A connection that keeps itself up, and never makes its owner wait to publish.

use std::time::Duration;

use bytes::Bytes;
use fogline_host::logging::Throttle;
use rumqttc::{Packet, Publish, QoS, Subscribe, Unsubscribe};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tracing::warn;

use super::address::BrokerAddress;
use super::frames::MAX_PACKET_BYTES;
use super::reconnect::Reconnector;
use super::session::Session;

/// Past this many, reading stops and TCP holds the broker back.
const INCOMING_PACKETS: usize = 64;
/// Past this many, publishing fails.
const OUTGOING_PACKETS: usize = 16_384;
/// Tells a later subscription from the session's own.
pub(super) const LATER_PACKET_ID: u16 = u16::MAX;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// An event of a connection.
#[derive(Debug)]
pub enum Incoming {
    /// Connected and subscribed. It comes before any message. Anything published while it was down is lost.
    Connected,
    /// The connection broke, and is being made again.
    Disconnected,
    /// A message on a subscribed topic.
    Message {
        topic: String,
        payload: Bytes,
        /// Whether the broker had kept it from before the subscription.
        retained: bool,
    },
    /// A packet that was too long or unreadable was skipped.
    Refused,
}

#[derive(Debug)]
pub struct Connection {
    outgoing: mpsc::Sender<Packet>,
    incoming: mpsc::Receiver<Incoming>,
    failure: watch::Receiver<Option<String>>,
    task: JoinHandle<()>,
    congested: Throttle,
}

impl Connection {
    /// Starts connecting in the background.
    pub fn open(address: BrokerAddress, session: Session) -> Self {
        Self::start(address, session, false, MAX_PACKET_BYTES)
    }

    /// The same, but a subscription that the broker refuses is only logged, and the others go on.
    pub fn open_leniently(address: BrokerAddress, session: Session) -> Self {
        Self::start(address, session, true, MAX_PACKET_BYTES)
    }

    /// The same, and it reads longer packets, of which fewer may wait.
    pub fn open_with_limit(
        address: BrokerAddress,
        session: Session,
        max_packet_bytes: usize,
    ) -> Self {
        Self::start(address, session, true, max_packet_bytes)
    }

    fn start(
        address: BrokerAddress,
        session: Session,
        is_lenient: bool,
        max_packet_bytes: usize,
    ) -> Self {
        let (outgoing, to_send) = mpsc::channel(OUTGOING_PACKETS);
        let waiting = (INCOMING_PACKETS * MAX_PACKET_BYTES).div_ceil(max_packet_bytes);
        let (received, incoming) = mpsc::channel(waiting);
        let (failed, failure) = watch::channel(None);
        let reconnector = Reconnector {
            address,
            session,
            is_lenient,
            max_packet_bytes,
            to_send,
            received,
            failed,
        };
        let task = tokio::spawn(reconnector.run());
        Self { outgoing, incoming, failure, task, congested: Throttle::default() }
    }

    /// Why it is not connected, once an attempt has failed.
    pub fn failure(&self) -> Option<String> {
        self.failure.borrow().clone()
    }

    /// The next event. It is safe to cancel.
    pub async fn next(&mut self) -> Incoming {
        match self.incoming.recv().await {
            Some(incoming) => incoming,
            None => unreachable!("the connection's task ends only when it is closed"),
        }
    }

    /// The next event, if it is there already.
    pub fn next_ready(&mut self) -> Option<Incoming> {
        self.incoming.try_recv().ok()
    }

    /// Queues a message, or drops it if the broker has fallen too far behind. Returns which.
    pub fn publish(&mut self, topic: String, payload: Vec<u8>) -> bool {
        self.queue(Publish::new(topic, QoS::AtMostOnce, payload))
    }

    /// Like [`publish`](Self::publish), and has the broker keep it for later subscribers.
    pub fn retain(&mut self, (topic, payload): (String, Vec<u8>)) -> bool {
        self.queue(Publish { retain: true, ..Publish::new(topic, QoS::AtMostOnce, payload) })
    }

    fn queue(&mut self, publish: Publish) -> bool {
        let queued = self.outgoing.try_send(Packet::Publish(publish)).is_ok();
        if !queued && let Some(so_far) = self.congested.admit() {
            warn!(so_far, "dropped a message, because the broker is not keeping up");
        }
        queued
    }

    /// Subscribes to one more filter, or ends that. It lasts until the connection breaks.
    pub fn listen(&mut self, filter: String, is_wanted: bool) {
        let packet = match is_wanted {
            true => Packet::Subscribe(Subscribe {
                pkid: LATER_PACKET_ID,
                ..Subscribe::new(filter, QoS::AtMostOnce)
            }),
            false => Packet::Unsubscribe(Unsubscribe {
                pkid: LATER_PACKET_ID,
                ..Unsubscribe::new(filter)
            }),
        };
        let _ = self.outgoing.try_send(packet);
    }

    /// Sends what is queued, if that is quick, and disconnects. The broker then publishes the will.
    pub async fn close(self) {
        let Self { outgoing, incoming, mut task, .. } = self;
        drop(outgoing);
        let _ = timeout(CLOSE_TIMEOUT, &mut task).await;
        task.abort();
        drop(incoming);
    }
}
