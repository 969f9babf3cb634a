//! Accepts connections, and does the TLS handshake and the login.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use fogline_host::logging::Throttle;
use fogline_io::mqtt::{Frames, NoDelayStream, write_packet};
use rumqttc::{ConnAck, Connect, ConnectReturnCode, Packet};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::auth::{BrokerAuth, Credential};
use super::relay::{Reader, Relay, Writer, next_packet};
use super::router::Router;
use super::rules::violation;

pub(super) const MAX_CLIENTS: usize = 10_000;
/// The client's connection, and both ends of the one to the router.
const FILES_PER_CLIENT: u64 = 3;
/// Left for the store and everything else.
const RESERVED_FILES: u64 = 64;
/// Limits how long an unauthenticated client holds a connection slot.
const TIME_TO_LOG_IN: Duration = Duration::from_secs(10);
/// The first byte of a TLS handshake. That of MQTT is 0x10.
const TLS_HANDSHAKE_BYTE: u8 = 0x16;

/// Each has its own throttle, so that a flood of one hides no other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Denied {
    Connection,
    Login,
    Packet,
    Publication,
}

/// One client's address, with the accounts and log throttles that all clients share.
pub(super) struct ClientContext {
    address: SocketAddr,
    pub auth: watch::Receiver<BrokerAuth>,
    throttles: Arc<Mutex<HashMap<Denied, Throttle>>>,
}

pub(super) async fn serve(
    listener: TcpListener,
    router: watch::Receiver<Router>,
    auth: watch::Receiver<BrokerAuth>,
) {
    let (permits, throttles) = (Arc::new(Semaphore::new(most_clients())), Arc::default());
    loop {
        let Ok((client, address)) = listener.accept().await else {
            sleep(Duration::from_millis(10)).await;
            continue;
        };
        let context =
            ClientContext { address, auth: auth.clone(), throttles: Arc::clone(&throttles) };
        let Ok(permit) = Arc::clone(&permits).try_acquire_owned() else {
            context.refuse(Denied::Connection, "there are too many clients");
            continue;
        };
        let mut router = router.clone();
        tokio::spawn(async move {
            let present = router.borrow_and_update().clone();
            tokio::select! {
                _ = context.serve_client(client, present) => {}
                _ = router.changed() => {}
            }
            drop(permit);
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

impl ClientContext {
    /// Logs the cause, and returns an error that ends the connection.
    pub fn refuse(&self, what: Denied, cause: &str) -> io::Error {
        let mut throttles = self.throttles.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(so_far) = throttles.entry(what).or_default().admit() {
            let what = match what {
                Denied::Connection => "a connection",
                Denied::Login => "a login",
                Denied::Packet | Denied::Publication => "a packet",
            };
            warn!(so_far, "the embedded broker refused {what} from {}: {cause}", self.address);
        }
        io::ErrorKind::PermissionDenied.into()
    }

    async fn serve_client(&self, client: TcpStream, router: Router) -> io::Result<()> {
        let entry = async {
            let (mut reader, mut writer) = self.secure(client).await?;
            let (connect, credential) = self.log_in(&mut reader, &mut writer).await?;
            io::Result::Ok((reader, writer, connect, credential))
        };
        let (reader, writer, connect, credential) = timeout(TIME_TO_LOG_IN, entry).await??;
        Relay { context: self, credential }
            .run(reader, writer, router.connect(connect).await?)
            .await
    }

    async fn secure(&self, client: TcpStream) -> io::Result<(Reader, Writer)> {
        let mut first = [0];
        if client.peek(&mut first).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let client = NoDelayStream::new(client)?;
        let tls = self.auth.borrow().tls.clone();
        let refuse = |cause: &str| self.refuse(Denied::Connection, cause);
        match (tls, first == [TLS_HANDSHAKE_BYTE]) {
            (None, false) => {
                let (reader, writer) = tokio::io::split(client);
                Ok((Frames::new(Box::new(reader)), Box::new(writer)))
            }
            (Some(tls), true) => {
                let stream = tls.accept(client).await.map_err(|error| {
                    refuse(&format!("TLS failed: {error}. Check its ca.pem, its clock, and that its URL has one of `hosts`"))
                })?;
                let (reader, writer) = tokio::io::split(stream);
                Ok((Frames::new(Box::new(reader)), Box::new(writer)))
            }
            (None, true) => Err(refuse("it speaks TLS, and this port is without")),
            (Some(_), false) => Err(refuse("it does not speak TLS, which this port needs")),
        }
    }

    async fn log_in(
        &self,
        reader: &mut Reader,
        writer: &mut Writer,
    ) -> io::Result<(Connect, Option<Credential>)> {
        let packet = next_packet(reader, self).await?;
        let mut connect = match (violation(&packet, true), packet) {
            (None, Packet::Connect(connect)) => connect,
            (cause, _) => return Err(self.refuse(Denied::Packet, cause.unwrap_or_default())),
        };
        let admitted = self.auth.borrow().admit(&connect);
        let credential = match admitted {
            Ok(credential) => credential,
            Err(cause) => {
                let refusal = self.refuse(Denied::Login, &cause);
                let answer = ConnAck::new(ConnectReturnCode::NotAuthorized, false);
                return write_packet(writer, &Packet::ConnAck(answer)).await.and(Err(refusal));
            }
        };
        // So that no account can take over a session of another.
        if let Some(credential) = credential.as_ref().filter(|_| !connect.client_id.is_empty()) {
            connect.client_id = format!("{}:{}", credential.username, connect.client_id);
        }
        Ok((connect, credential))
    }
}
