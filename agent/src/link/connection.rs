//! A connection that keeps itself up, and never makes its owner wait to publish.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use fogline_core::internal::{Backoff, SECOND_US};
use rumqttc::{
    ConnectReturnCode, Packet, Publish, QoS, Subscribe, SubscribeReasonCode, Unsubscribe,
};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::frames::{Frame, Frames, MAX_PACKET_BYTES, not_mqtt};
use super::{BrokerAddress, Session};
use crate::process::Throttle;

/// Past this many, reading stops and TCP holds the broker back.
const INCOMING_PACKETS: usize = 64;
/// Past this many, publishing fails.
const OUTGOING_PACKETS: usize = 16_384;
/// Tells a later subscription from the session's own.
const LATER_PACKET_ID: u16 = 2;
const WRITE_BYTES: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const RECONNECT: Backoff = Backoff { first_us: SECOND_US / 10, cap_us: 10 * SECOND_US };
/// Only a connection that lasts this long resets the back-off, so that a port which accepts and
/// then drops is not hammered.
const STABLE_SPELL: Duration = Duration::from_secs(30);
/// This many short-lived connections in a row suggest a rival with the same id.
const FLAPPING_CONNECTIONS: u8 = 3;

/// What a connection has to tell.
#[derive(Debug)]
pub enum Incoming {
    /// Connected and subscribed. Anything published while it was down is lost.
    Connected,
    /// The connection broke, and is being made again.
    Disconnected,
    /// A message on a subscribed topic.
    Message {
        /// Its topic.
        topic: String,
        /// Its bytes.
        payload: Bytes,
        /// Whether the broker had kept it from before the subscription.
        retained: bool,
    },
    /// A packet that was too long or unreadable was passed over.
    Refused,
}

/// See the module's description.
#[derive(Debug)]
pub struct Connection {
    outgoing: mpsc::Sender<Packet>,
    incoming: mpsc::Receiver<Incoming>,
    task: JoinHandle<()>,
    congested: Throttle,
}

impl Connection {
    /// Starts connecting in the background.
    pub fn open(address: BrokerAddress, session: Session) -> Self {
        Self::start(address, session, false)
    }

    /// The same, but a subscription that the broker refuses is only logged, and the others go on.
    pub fn open_leniently(address: BrokerAddress, session: Session) -> Self {
        Self::start(address, session, true)
    }

    fn start(address: BrokerAddress, session: Session, is_lenient: bool) -> Self {
        let (outgoing, to_send) = mpsc::channel(OUTGOING_PACKETS);
        let (received, incoming) = mpsc::channel(INCOMING_PACKETS);
        let task = tokio::spawn(Keeper { address, session, is_lenient, to_send, received }.run());
        Self { outgoing, incoming, task, congested: Throttle::default() }
    }

    /// The next event. It is safe to cancel.
    pub async fn next(&mut self) -> Incoming {
        match self.incoming.recv().await {
            Some(incoming) => incoming,
            None => unreachable!("the connection's task ends only when it is closed"),
        }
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

    /// Sends what is queued, if that is quick, and hangs up. The broker then publishes the will.
    pub async fn close(self) {
        let Self { outgoing, incoming, mut task, .. } = self;
        drop(outgoing);
        let _ = timeout(CLOSE_TIMEOUT, &mut task).await;
        task.abort();
        drop(incoming);
    }
}

/// The background half of a [`Connection`].
struct Keeper {
    address: BrokerAddress,
    session: Session,
    is_lenient: bool,
    to_send: mpsc::Receiver<Packet>,
    received: mpsc::Sender<Incoming>,
}

impl Keeper {
    async fn run(mut self) {
        let (mut failures, mut short_lived, mut throttle) = (0_u8, 0_u8, Throttle::default());
        loop {
            let error = match timeout(CONNECT_TIMEOUT, self.connect()).await {
                Ok(Ok(halves)) => {
                    let since = Instant::now();
                    if short_lived < FLAPPING_CONNECTIONS {
                        info!("connected to {}", self.address);
                    }
                    let Err(error) = self.serve(halves).await else { return };
                    let _ = self.received.send(Incoming::Disconnected).await;
                    if since.elapsed() >= STABLE_SPELL {
                        (failures, short_lived, throttle) = (0, 0, Throttle::default());
                    } else {
                        short_lived = short_lived.saturating_add(1);
                    }
                    error
                }
                Ok(Err(error)) => error,
                Err(_) => io::Error::new(io::ErrorKind::TimedOut, "it does not answer"),
            };
            if let Some(attempts) = throttle.admit() {
                self.log_failure(&error, attempts, short_lived >= FLAPPING_CONNECTIONS);
            }
            // The jitter keeps a thousand devices from returning in the same instant.
            let delay_us = RECONNECT.delay_us(failures);
            failures = failures.saturating_add(1);
            tokio::select! {
                () = sleep(Duration::from_micros(fastrand::u64(delay_us / 2..=delay_us))) => {}
                () = async { while self.to_send.recv().await.is_some() {} } => return,
            }
        }
    }

    fn log_failure(&self, error: &io::Error, attempts: u64, flapping: bool) {
        let Self { address, session, .. } = self;
        if flapping {
            let id = &session.client_id;
            warn!(
                attempts,
                "{address} keeps dropping this connection: {error}. Is another process also running as {id:?}?"
            );
        } else {
            warn!(attempts, "no connection to {address}: {error}. Trying again");
        }
    }

    async fn connect(&self) -> io::Result<(Frames<OwnedReadHalf>, OwnedWriteHalf)> {
        let stream = TcpStream::connect((self.address.host.as_str(), self.address.port)).await?;
        // Nagle's algorithm would hold a vote back for tens of milliseconds.
        stream.set_nodelay(true)?;
        let (reader, mut writer) = stream.into_split();
        let mut frames = Frames::new(reader);
        write(&mut writer, &self.session.connect(self.address.login.as_ref())).await?;
        let cause = match frames.next().await? {
            Frame::Packet(Packet::ConnAck(answer)) => match answer.code {
                ConnectReturnCode::Success => {
                    write(&mut writer, &self.session.subscribe()).await?;
                    return Ok((frames, writer));
                }
                ConnectReturnCode::RefusedProtocolVersion => "it does not speak MQTT 3.1.1",
                ConnectReturnCode::BadClientId => "it refuses the client id",
                ConnectReturnCode::ServiceUnavailable => "it says that it is unavailable",
                ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized => {
                    match self.address.login {
                        Some(_) => "it refuses the user name or the password",
                        None => "it does not let anonymous clients in",
                    }
                }
            },
            _ => return Err(not_mqtt()),
        };
        Err(io::Error::new(io::ErrorKind::ConnectionRefused, cause))
    }

    /// Returns `Ok` only when the owner has closed the connection.
    async fn serve(
        &mut self,
        (frames, writer): (Frames<OwnedReadHalf>, OwnedWriteHalf),
    ) -> io::Result<()> {
        let keep_alive = self.session.keep_alive;
        tokio::select! {
            Err(error) = read_all(frames, &self.received, &self.session, self.is_lenient) => Err(error),
            outcome = write_all(writer, &mut self.to_send, keep_alive) => outcome,
        }
    }
}

async fn read_all(
    mut frames: Frames<OwnedReadHalf>,
    received: &mpsc::Sender<Incoming>,
    Session { keep_alive, filters, .. }: &Session,
    is_lenient: bool,
) -> io::Result<Infallible> {
    let mut refusals = Throttle::default();
    loop {
        let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "it has stopped answering pings");
        let incoming = match timeout(*keep_alive + CONNECT_TIMEOUT, frames.next())
            .await
            .map_err(silent)??
        {
            Frame::Packet(Packet::Publish(Publish { topic, payload, retain, .. })) => {
                Incoming::Message { topic, payload, retained: retain }
            }
            Frame::Packet(Packet::SubAck(answer))
                if is_lenient && answer.pkid != LATER_PACKET_ID =>
            {
                for (filter, code) in filters.iter().zip(answer.return_codes) {
                    if code == SubscribeReasonCode::Failure {
                        warn!(
                            "the broker refuses a subscription to {filter:?}. Check its access list"
                        );
                    }
                }
                Incoming::Connected
            }
            Frame::Packet(Packet::SubAck(answer))
                if answer.return_codes.contains(&SubscribeReasonCode::Failure) =>
            {
                return Err(io::Error::new(
                    io::ErrorKind::PermissionDenied,
                    "it refuses a subscription",
                ));
            }
            Frame::Packet(Packet::SubAck(answer)) if answer.pkid != LATER_PACKET_ID => {
                Incoming::Connected
            }
            Frame::Packet(_) => continue,
            Frame::Refused { bytes } => {
                if let Some(so_far) = refusals.admit() {
                    warn!(
                        so_far,
                        "refused a packet of {bytes} bytes: it is unreadable, or over the limit of {MAX_PACKET_BYTES}"
                    );
                }
                Incoming::Refused
            }
        };
        received.send(incoming).await.map_err(io::Error::other)?;
    }
}

async fn write_all(
    mut writer: OwnedWriteHalf,
    to_send: &mut mpsc::Receiver<Packet>,
    keep_alive: Duration,
) -> io::Result<()> {
    let mut pings = tokio::time::interval_at(Instant::now() + keep_alive, keep_alive);
    let mut buffer = BytesMut::new();
    loop {
        tokio::select! {
            _ = pings.tick() => write(&mut writer, &Packet::PingReq).await?,
            first = to_send.recv() => {
                let Some(first) = first else { return writer.shutdown().await };
                // Whatever else is waiting shares the system call.
                first.write(&mut buffer, usize::MAX).map_err(io::Error::other)?;
                while buffer.len() < WRITE_BYTES && let Ok(next) = to_send.try_recv() {
                    next.write(&mut buffer, usize::MAX).map_err(io::Error::other)?;
                }
                writer.write_all_buf(&mut buffer).await?;
            }
        }
    }
}

async fn write(writer: &mut OwnedWriteHalf, packet: &Packet) -> io::Result<()> {
    let mut bytes = BytesMut::new();
    packet.write(&mut bytes, usize::MAX).map_err(io::Error::other)?;
    writer.write_all(&bytes).await
}
