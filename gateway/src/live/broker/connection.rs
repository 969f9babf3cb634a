//! Runs the crate's session handler for one connection, and feeds it the client's packets.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use fogline_host::wording::quoted;
use mqtt5::broker::client_handler::{ClientHandler, ExternalInput};
use mqtt5::broker::sys_topics::BrokerStats;
use mqtt5::broker::transport::BrokerTransport;
use mqtt5::broker::{ResourceLimits, ResourceMonitor};
use mqtt5::packet::MqttPacket;
use mqtt5::packet::connect::ConnectPacket;
use mqtt5::packet::disconnect::DisconnectPacket;
use mqtt5::packet::puback::PubAckPacket;
use mqtt5::packet::publish::PublishPacket;
use mqtt5::packet::subscribe::{RetainHandling, SubscribePacket};
use mqtt5::protocol::v5::reason_codes::ReasonCode;
use mqtt5::transport::packet_io::read_packet_from_stream;
use mqtt5::{MqttError, Packet, is_valid_topic_name};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{broadcast, mpsc};
use tokio::task::unconstrained;
use tokio::time::timeout;

use super::client::{Client, MQTT_5};
use super::counters::Dropped;
use super::limits::{MAX_BACKLOG_BYTES, MAX_PACKET_BYTES};
use super::outbox::Outbox;
use super::sessions;
use super::transport::Transport;

/// A client's packets that are handled before the other connections get their turn.
const PACKETS_A_TURN: usize = 16;
/// The handler ends a connection without a keep-alive after 300 s without a packet.
const HANDLER_REFRESH: Duration = Duration::from_secs(100);
/// How long the last packets may take to be sent.
const LINGER: Duration = Duration::from_secs(1);

/// `unread` has what the client sent after `connect`.
pub(super) async fn run(
    client: Client,
    connect: ConnectPacket,
    stream: impl AsyncRead + AsyncWrite,
    unread: BytesMut,
) {
    let (client, (reader, writer)) = (Arc::new(client), tokio::io::split(stream));
    let shared = &client.shared;
    let silence = match connect.keep_alive {
        0 => Duration::MAX,
        seconds => Duration::from_millis(1_500 * u64::from(seconds)),
    };
    let outbox = Arc::new(Outbox::new(Arc::clone(&shared.unsent_bytes)));
    let (withhold, withheld) = mpsc::unbounded_channel();
    let Ok(transport) = Transport::new(Arc::clone(&client), connect, Arc::clone(&outbox), withhold)
    else {
        return;
    };
    // Both senders must outlive the handler, which spins once its channel of packets is closed.
    let ((to_handler, packets), (end, ended)) =
        (mpsc::channel(PACKETS_A_TURN), broadcast::channel(1));
    let handler = new_handler(&client, transport, packets, ended);

    let mut end_reason = None;
    let feed = async {
        // A connection that this one has taken over publishes its will first.
        tokio::task::yield_now().await;
        end_reason = tokio::select! {
            reason = read_all(&client, reader, unread, silence, &to_handler) => reason,
            () = acknowledge_withheld(withheld, &to_handler) => None,
            () = client.revoked() => {
                let cause = "its account has been renewed or revoked";
                client.record(Dropped::Login, format_args!("disconnected {client}: {cause}"));
                Some(ReasonCode::NotAuthorized)
            }
        };
        // The handler takes the last packets first, since a DISCONNECT among them cancels the will.
        let _ = to_handler.reserve_many(PACKETS_A_TURN).await;
        let _ = end.send(());
        pending().await
    };
    let mut sending = pin!(outbox.send_to(writer));
    tokio::select! {
        biased;
        // It never waits for the socket, so at each turn it moves all that it has to the outbox.
        _ = Box::pin(unconstrained(handler.run())) => {}
        () = feed => {}
        () = &mut sending => {}
    }
    sessions::handle_disconnected(shared, &client.session_id).await;
    let mut last_packet = Vec::new();
    if let Some(reason) = end_reason.filter(|_| client.version == MQTT_5) {
        let _ = DisconnectPacket::new(reason).encode(&mut last_packet);
    }
    outbox.close(&last_packet);
    let _ = timeout(LINGER, sending).await;
}

fn new_handler(
    client: &Arc<Client>,
    transport: Transport,
    packets: mpsc::Receiver<ExternalInput>,
    ended: broadcast::Receiver<()>,
) -> ClientHandler {
    let shared = &client.shared;
    let no_rate_limit = ResourceLimits {
        max_message_rate_per_client: 0,
        max_bandwidth_per_client: 0,
        ..ResourceLimits::default()
    };
    ClientHandler::new_with_external_packets(
        // The only variant that takes a stream of any type.
        BrokerTransport::WebSocket(Box::new(transport)),
        client.address,
        Arc::clone(&shared.config),
        Arc::clone(&shared.router),
        client.clone(),
        Some(Arc::clone(&shared.storage)),
        Arc::new(BrokerStats::new()),
        Arc::new(ResourceMonitor::new(no_rate_limit)),
        ended,
        Some(packets),
    )
}

/// Returns why the connection must end, if that is not the client's doing.
async fn read_all(
    client: &Client,
    mut reader: impl AsyncRead + Unpin,
    mut unread: BytesMut,
    silence: Duration,
    to_handler: &mpsc::Sender<ExternalInput>,
) -> Option<ReasonCode> {
    let refuse = |reason, cause: &str| {
        client.record(Dropped::Packet, format_args!("refused a packet from {client}: {cause}"));
        Some(reason)
    };
    loop {
        let next =
            read_packet_from_stream(&mut reader, client.version, &mut unread, MAX_PACKET_BYTES);
        let read = tokio::select! {
            biased;
            read = timeout(silence, next) => read,
            () = client.shared.stopping() => return Some(ReasonCode::ServerShuttingDown),
        };
        let mut packet = match read {
            Ok(Ok(packet)) => packet,
            Ok(Err(MqttError::ClientClosed | MqttError::Io(_))) => return None,
            Ok(Err(MqttError::PacketTooLarge { size, max })) => {
                let cause = format!("it has {size} bytes, and the limit is {max}");
                return refuse(ReasonCode::PacketTooLarge, &cause);
            }
            Ok(Err(_)) => return refuse(ReasonCode::MalformedPacket, "it is unreadable"),
            Err(_) => return Some(ReasonCode::KeepAliveTimeout),
        };
        match &mut packet {
            Packet::Publish(publish) if !is_valid_topic_name(&publish.topic_name) => {
                let cause = "its topic is empty or has a wildcard";
                return refuse(ReasonCode::TopicNameInvalid, cause);
            }
            Packet::Publish(publish) => check_publish(client, publish),
            Packet::Subscribe(subscribe) => limit_retained(client, subscribe),
            _ => {}
        }
        to_handler.send(ExternalInput::Packet(packet, None, None)).await.ok()?;
    }
}

/// A forbidden message is only counted here. The handler refuses it, and answers the client.
fn check_publish(client: &Client, publish: &mut PublishPacket) {
    let topic = &publish.topic_name;
    if !client.may_write(topic) {
        let event =
            format_args!("refused a message: {client} may not publish on {}", quoted(topic));
        client.record(Dropped::Forbidden, event);
    } else if publish.retain && !client.shared.retained.admit(publish) {
        client.record_not_retained(topic);
        publish.retain = false;
    }
}

/// The handler copies the retained messages for each filter, before the outbox can refuse any.
fn limit_retained(client: &Client, subscribe: &mut SubscribePacket) {
    let mut room = MAX_BACKLOG_BYTES;
    for wanted in &mut subscribe.filters {
        if wanted.options.retain_handling == RetainHandling::DoNotSend {
            continue;
        }
        let (messages, bytes) = client.shared.retained.matching(&wanted.filter);
        if bytes <= room {
            room -= bytes;
        } else {
            wanted.options.retain_handling = RetainHandling::DoNotSend;
            let event =
                format_args!("withheld retained messages from {client}: it asks for too many");
            client.shared.counters.record(Dropped::Backlog, messages, event);
        }
    }
}

/// Acknowledges in the client's place what was not sent to it, so that the handler sends more.
async fn acknowledge_withheld(
    mut withheld: mpsc::UnboundedReceiver<u16>,
    to_handler: &mpsc::Sender<ExternalInput>,
) {
    // No message has the packet id 0, so acknowledging it only resets the handler's timer.
    while let Some(id) = timeout(HANDLER_REFRESH, withheld.recv()).await.unwrap_or(Some(0)) {
        let packet = Packet::PubAck(PubAckPacket::new(id));
        let _ = to_handler.send(ExternalInput::Packet(packet, None, None)).await;
    }
}
