//! The embedded broker. rumqttd cannot be stopped, so it lives as long as the process.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::time::Duration;

use fogline_agent::internal::MAX_PACKET_BYTES;
use rumqttd::{Broker, Config, ConnectionSettings, RouterConfig, ServerSettings};
use tokio::net::TcpStream;

const MAX_CONNECTIONS: usize = 10_000;
/// Each subscription keeps at most two segments, so a subscriber that falls further behind loses
/// the oldest messages.
const SEGMENT_BYTES: usize = 256 << 10;

/// Starts the broker, and returns the address to reach it at. Port 0 asks for a free one.
pub(crate) async fn start_broker(listen: SocketAddr) -> io::Result<SocketAddr> {
    // rumqttd would only log that the port is taken, and clients would then reach whoever has it.
    let listen = TcpListener::bind(listen)?.local_addr()?;
    let mut broker = Broker::new(config(listen));
    let server = std::thread::Builder::new()
        .name("broker".to_owned())
        .spawn(move || broker.start().is_ok())?;
    let address = match listen {
        SocketAddr::V4(any) if any.ip().is_unspecified() => {
            (Ipv4Addr::LOCALHOST, any.port()).into()
        }
        SocketAddr::V6(any) if any.ip().is_unspecified() => {
            (Ipv6Addr::LOCALHOST, any.port()).into()
        }
        _ => listen,
    };
    while TcpStream::connect(address).await.is_err() {
        if server.is_finished() {
            return Err(io::Error::other("it stopped as it started"));
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(address)
}

fn config(listen: SocketAddr) -> Config {
    let connections = ConnectionSettings {
        connection_timeout_ms: 10_000,
        max_payload_size: MAX_PACKET_BYTES,
        max_inflight_count: 100,
        auth: None,
        external_auth: None,
        dynamic_filters: false,
    };
    let name = "mqtt".to_owned();
    let server = ServerSettings {
        name: name.clone(),
        listen,
        tls: None,
        next_connection_delay_ms: 0,
        connections,
    };
    Config {
        router: RouterConfig {
            max_connections: MAX_CONNECTIONS,
            max_outgoing_packet_count: 200,
            max_segment_size: SEGMENT_BYTES,
            max_segment_count: 2,
            ..RouterConfig::default()
        },
        // MQTT 3.1.1 only: some MQTT 5 publishes panic the connections of older subscribers.
        v4: Some(HashMap::from([(name, server)])),
        ..Config::default()
    }
}
