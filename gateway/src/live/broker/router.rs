//! rumqttd, on a private loopback port. It cannot be stopped, only abandoned.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use fogline_core::wire::{Direction, Topic};
use fogline_host::logging::Throttle;
use fogline_host::settings::Secret;
use fogline_io::mqtt::{Frames, MAX_PACKET_BYTES, NoDelayStream, write_packet};
use rumqttc::{Connect, Login, Packet};
use rumqttd::{Broker, Config, ConnectionSettings, RouterConfig, SegmentConfig, ServerSettings};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::error;

use super::front::MAX_CLIENTS;
use crate::access::new_password;

/// Each subscription keeps its last messages in this many segments, whether or not they are
/// delivered, at about 300 bytes each. A subscriber that falls further behind loses the oldest.
const SEGMENTS: usize = 9;
const SEGMENT_BYTES: usize = 32 << 10;
/// Smaller, since every device has such a subscription. Its packets are few, and lost ones are resent.
const DEVICE_SEGMENT_BYTES: usize = 1 << 10;
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const ATTEMPTS_TO_START: usize = 3;
const USERNAME: &str = "front";

#[derive(Clone)]
pub(super) struct Router {
    pub address: SocketAddr,
    /// Known only to this process, so that no local client can bypass the front.
    password: Secret,
}

impl Router {
    /// Opens a client's session, under the front's own login.
    pub async fn connect(&self, connect: Connect) -> io::Result<NoDelayStream> {
        let mut stream = NoDelayStream::new(TcpStream::connect(self.address).await?)?;
        let login = Some(Login::new(USERNAME, self.password.expose()));
        write_packet(&mut stream, &Packet::Connect(Connect { login, ..connect })).await?;
        Ok(stream)
    }

    async fn accepts_connections(&self) -> bool {
        let probe =
            async { Frames::new(self.connect(Connect::new("fogline-probe")).await?).next().await };
        matches!(timeout(PROBE_TIMEOUT, probe).await, Ok(Ok(_)))
    }
}

/// Starts a router, and returns once it listens.
pub(super) async fn start() -> io::Result<Router> {
    // rumqttd cannot report its port, so pick a free one and retry if it has been taken meanwhile.
    for _ in 0..ATTEMPTS_TO_START {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let router = Router { address, password: new_password()? };
        let config = config(&router);
        let server = std::thread::Builder::new()
            .name("broker".to_owned())
            .spawn(move || Broker::new(config).start().is_ok())?;
        while !server.is_finished() {
            if TcpStream::connect(address).await.is_ok() {
                return Ok(router);
            }
            sleep(Duration::from_millis(2)).await;
        }
    }
    Err(io::Error::other("its router stopped as it started"))
}

/// Replaces the router whenever it stops accepting connections.
pub(super) async fn supervise(router: watch::Sender<Router>) {
    let mut failures = Throttle::default();
    loop {
        sleep(PROBE_INTERVAL).await;
        let present = router.borrow().clone();
        // Twice, since a probe also times out when this whole process was held up.
        if present.accepts_connections().await || present.accepts_connections().await {
            continue;
        }
        let outcome = match start().await {
            Ok(successor) => {
                router.send_replace(successor);
                "A new one has taken over: clients must reconnect, and retained messages are lost"
                    .to_owned()
            }
            Err(cause) => format!("A new one cannot be started: {cause}"),
        };
        if let Some(so_far) = failures.admit() {
            error!(so_far, "the embedded broker's router has failed. {outcome}");
        }
    }
}

fn config(router: &Router) -> Config {
    let connections = ConnectionSettings {
        connection_timeout_ms: 10_000,
        max_payload_size: MAX_PACKET_BYTES,
        max_inflight_count: 100,
        auth: Some(HashMap::from([(USERNAME.to_owned(), router.password.expose().to_owned())])),
        external_auth: None,
        dynamic_filters: false,
    };
    let name = "mqtt".to_owned();
    let server = ServerSettings {
        name: name.clone(),
        listen: router.address,
        tls: None,
        next_connection_delay_ms: 0,
        connections,
    };
    let to_devices = Topic::filter("+", "+", Direction::Down).to_string();
    let of_device =
        SegmentConfig { max_segment_size: DEVICE_SEGMENT_BYTES, max_segment_count: SEGMENTS };
    Config {
        router: RouterConfig {
            // Above the front's limit, since a refusal inside rumqttd can lock every client out.
            max_connections: 2 * MAX_CLIENTS,
            max_outgoing_packet_count: 200,
            max_segment_size: SEGMENT_BYTES,
            max_segment_count: SEGMENTS,
            custom_segment: Some(HashMap::from([(to_devices, of_device)])),
            ..RouterConfig::default()
        },
        // MQTT 3.1.1 only: some MQTT 5 publishes panic the connections of older subscribers.
        v4: Some(HashMap::from([(name, server)])),
        ..Config::default()
    }
}
