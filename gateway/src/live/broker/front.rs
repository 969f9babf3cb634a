//! Takes clients' connections, and relays what the rules allow.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::BytesMut;
use fogline_agent::internal::{Frame, Frames, MAX_PACKET_BYTES, Throttle};
use rumqttc::{Packet, QoS};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::rules::objection;

pub(super) const MAX_CLIENTS: usize = 10_000;
/// The client's connection, and both ends of the one to the router.
const FILES_PER_CLIENT: u64 = 3;
/// Left for the store and everything else.
const RESERVED_FILES: u64 = 64;
const CHUNK_BYTES: usize = 4 << 10;
/// How long a connection may stay half closed.
const LINGER: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
struct Refusals(Arc<Mutex<Throttle>>);

impl Refusals {
    fn count(&self, client: SocketAddr, cause: &str) {
        if let Some(so_far) = self.0.lock().unwrap_or_else(PoisonError::into_inner).admit() {
            warn!(so_far, "the embedded broker refused a packet from {client}: {cause}");
        }
    }
}

pub(super) async fn serve(listener: TcpListener, router: watch::Receiver<SocketAddr>) {
    let (places, refusals) = (Arc::new(Semaphore::new(most_clients())), Refusals::default());
    loop {
        let Ok((client, address)) = listener.accept().await else {
            sleep(Duration::from_millis(10)).await;
            continue;
        };
        let Ok(place) = Arc::clone(&places).try_acquire_owned() else {
            refusals.count(address, "there are too many clients");
            continue;
        };
        let (mut router, refusals) = (router.clone(), refusals.clone());
        tokio::spawn(async move {
            let present = *router.borrow_and_update();
            tokio::select! {
                _ = relay(client, present, |cause| refusals.count(address, cause)) => {}
                _ = router.changed() => {}
            }
            drop(place);
        });
    }
}

/// Raises the limit on open files as far as is allowed, and returns how many clients fit in it.
fn most_clients() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (files.saturating_sub(RESERVED_FILES) / FILES_PER_CLIENT).clamp(1, MAX_CLIENTS as u64) as usize
}

async fn relay(mut client: TcpStream, router: SocketAddr, refuse: impl Fn(&str)) -> io::Result<()> {
    let mut router = TcpStream::connect(router).await?;
    // Nagle's algorithm would hold a vote back for tens of milliseconds.
    client.set_nodelay(true)?;
    router.set_nodelay(true)?;
    let ((from_client, to_client), (from_router, mut to_router)) = (client.split(), router.split());
    let inward = async {
        let _ = pass_in(from_client, &mut to_router, refuse).await;
        // Closing outright could make the router lose the client's last packets.
        to_router.shutdown().await?;
        timeout(LINGER, std::future::pending()).await?
    };
    tokio::select! {
        outcome = inward => outcome,
        outcome = pass_out(from_router, to_client) => outcome,
    }
}

/// Packets are written anew, so the router's parser sees only well-formed ones.
async fn pass_in(
    client: ReadHalf<'_>,
    router: &mut WriteHalf<'_>,
    refuse: impl Fn(&str),
) -> io::Result<()> {
    let (mut frames, mut is_first) = (Frames::new(client), true);
    loop {
        let packet = match frames.next().await {
            Ok(Frame::Packet(packet)) => packet,
            Err(error) if error.kind() != io::ErrorKind::InvalidData => return Err(error),
            _ => {
                refuse(&format!("it is unreadable, or over the limit of {MAX_PACKET_BYTES} bytes"));
                return Ok(());
            }
        };
        if let Some(cause) = objection(&packet, is_first) {
            refuse(cause);
            match packet {
                Packet::Publish(publish) if publish.qos == QoS::AtMostOnce && !is_first => continue,
                // It awaits an answer, and MQTT 3.1.1 has none that says no.
                _ => return Ok(()),
            }
        }
        is_first = false;
        let mut bytes = BytesMut::new();
        packet.write(&mut bytes, usize::MAX).map_err(io::Error::other)?;
        router.write_all(&bytes).await?;
    }
}

async fn pass_out(mut router: ReadHalf<'_>, mut client: WriteHalf<'_>) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK_BYTES];
    while let bytes @ 1.. = router.read(&mut chunk).await? {
        // rumqttd leaves Nagle's algorithm on, so it sends no more until this is acknowledged.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        router.as_ref().set_quickack(true)?;
        client.write_all(&chunk[..bytes]).await?;
    }
    Ok(())
}
