//! What the crate's session handler has in place of a socket.
//!
//! It reads only the CONNECT from it. Each packet that it writes is checked against the client's
//! rights, corrected for the client's version, and put in the outbox.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use mqtt5::Packet;
use mqtt5::broker::storage::QueueHandle;
use mqtt5::broker::transport::WebSocketTransport;
use mqtt5::packet::connect::ConnectPacket;
use mqtt5::packet::publish::PublishPacket;
use mqtt5::packet::{MqttPacket, PacketType};
use mqtt5::protocol::v5::reason_codes::ReasonCode;
use mqtt5::transport::packet_io::{decode_buffered_packet, encode_packet_to_buffer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::mpsc;

use super::client::{Client, MQTT_5};
use super::counters::Dropped;
use super::limits::{MAX_FILTER_BYTES, MAX_SUBSCRIPTIONS, MAX_UNRELEASED};
use super::outbox::Outbox;

/// The user property in which the crate names the sender of every message.
pub(super) const SENDER_PROPERTY: &str = "x-mqtt-client-id";

pub(super) struct Transport {
    client: Arc<Client>,
    /// What the handler has yet to read of it.
    connect: Bytes,
    outbox: Arc<Outbox>,
    /// Takes the packet ids of messages that are not sent.
    withheld: mpsc::UnboundedSender<u16>,
    /// The session's messages at QoS 1 and 2.
    queue: QueueHandle,
    /// That of `queue` when the client connected. It changes when the session is discarded.
    epoch: u64,
}

impl Transport {
    pub fn new(
        client: Arc<Client>,
        connect: ConnectPacket,
        outbox: Arc<Outbox>,
        withheld: mpsc::UnboundedSender<u16>,
    ) -> mqtt5::Result<Self> {
        // The connection times the keep-alive, since the handler also gets packets that the client did not send.
        let connect = ConnectPacket {
            client_id: client.session_id.clone(),
            keep_alive: 0,
            username: None,
            password: None,
            ..connect
        };
        let mut bytes = BytesMut::new();
        connect.encode(&mut bytes)?;
        let queue = client.shared.router.queue_handle(&client.session_id);
        Ok(Self { client, connect: bytes.freeze(), outbox, withheld, queue, epoch: 0 })
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let is_5 = self.client.version == MQTT_5;
        match (PacketType::from_u8(bytes[0] >> 4), bytes) {
            (Some(PacketType::ConnAck), _) => self.send_connack(bytes),
            // The crate gives reason codes in either version, and 3.1.1 has none.
            (
                Some(PacketType::PubAck | PacketType::PubRec | PacketType::PubComp),
                &[kind, _, id_high, id_low, ..],
            ) if !is_5 => self.send_answer(&[kind, 2, id_high, id_low]),
            _ => match self.decode(bytes)? {
                Packet::Publish(publish) => self.send_message(publish),
                Packet::SubAck(answer) => {
                    let refused = answer.reason_codes.iter().filter(|code| !code.is_success());
                    refused.for_each(|_| self.record_refused_subscription());
                    self.send_answer(bytes)
                }
                Packet::Disconnect(packet) => self.send_disconnect(packet.reason_code, bytes),
                _ => self.send_answer(bytes),
            },
        }
    }

    fn decode(&self, bytes: &[u8]) -> io::Result<Packet> {
        let packet = decode_buffered_packet(&mut bytes.into(), self.client.version, usize::MAX);
        packet.map_err(io::Error::other)?.ok_or(io::ErrorKind::InvalidData.into())
    }

    fn send_connack(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.epoch = self.queue.epoch();
        // While a queue expects another connection, the router puts every message at QoS 1 and 2 in
        // it. Otherwise it first fills a channel that has no limit in bytes.
        self.queue.expect_bind(u64::MAX);
        if let Some(id) = self.client.assigned_id.clone().filter(|_| self.client.version == MQTT_5)
            && let Packet::ConnAck(answer) = self.decode(bytes)?
        {
            return self
                .send_answer(&encode(&Packet::ConnAck(answer.with_assigned_client_id(id)))?);
        }
        self.send_answer(bytes)
    }

    fn send_message(&self, mut publish: PublishPacket) -> io::Result<()> {
        let (client, packet_id) = (&self.client, publish.packet_id);
        if client.may_read(&publish.topic_name) {
            publish.properties.remove_user_property_by_key(SENDER_PROPERTY);
            if self.outbox.push_message(&encode(&Packet::Publish(publish))?) {
                return Ok(());
            }
            let event = format_args!("dropped a message for {client}: it is not keeping up");
            client.record(Dropped::Backlog, event);
        }
        packet_id.into_iter().for_each(|id| _ = self.withheld.send(id));
        Ok(())
    }

    fn send_disconnect(&self, reason: ReasonCode, bytes: &[u8]) -> io::Result<()> {
        // As on Mosquitto, there is no will when a new connection resumes the session.
        if reason == ReasonCode::SessionTakenOver && self.queue.epoch() == self.epoch {
            self.client.cancel_will();
        } else if reason == ReasonCode::ReceiveMaximumExceeded {
            let event = format_args!(
                "disconnected {}: it has over {MAX_UNRELEASED} unreleased messages at QoS 2",
                self.client
            );
            self.client.record(Dropped::Packet, event);
        }
        // The connection ends the handler as if by a shutdown, and then sends the true reason.
        match self.client.version == MQTT_5 && reason != ReasonCode::ServerShuttingDown {
            true => self.send_answer(bytes),
            false => Ok(()),
        }
    }

    fn send_answer(&self, bytes: &[u8]) -> io::Result<()> {
        if self.outbox.push_answer(bytes) {
            return Ok(());
        }
        let event = format_args!("disconnected {}: it sends, and does not read", self.client);
        self.client.record(Dropped::Connection, event);
        Err(io::ErrorKind::QuotaExceeded.into())
    }

    fn record_refused_subscription(&self) {
        let event = format_args!(
            "refused a subscription of {}: it is invalid, shared, over {MAX_FILTER_BYTES} bytes, or one more than {MAX_SUBSCRIPTIONS}",
            self.client
        );
        self.client.record(Dropped::Subscription, event);
    }
}

fn encode(packet: &Packet) -> io::Result<BytesMut> {
    let mut bytes = BytesMut::new();
    encode_packet_to_buffer(packet, &mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}

impl WebSocketTransport for Transport {
    fn peer_addr(&self) -> mqtt5::Result<SocketAddr> {
        Ok(self.client.address)
    }
}

impl AsyncRead for Transport {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.connect.is_empty() {
            return Poll::Pending;
        }
        let bytes = self.connect.len().min(buffer.remaining());
        buffer.put_slice(&self.connect.split_to(bytes));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Transport {
    /// The handler writes one whole packet at a time.
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        packet: &[u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(self.send(packet).map(|()| packet.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
