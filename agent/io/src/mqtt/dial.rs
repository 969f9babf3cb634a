//! One attempt to connect to one node: TCP, TLS, and MQTT's CONNECT.

use std::io;
use std::time::Duration;

use bytes::BytesMut;
use rumqttc::{ConnectReturnCode, Packet};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::address::BrokerNode;
use super::credentials::Credentials;
use super::frames::{Frame, Frames, not_mqtt};
use super::session::Session;
use super::socket::NoDelayStream;
use super::tls;
use super::tls::denied;

/// For each step of an attempt.
pub(super) const STEP_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) type Reader = Frames<Box<dyn AsyncRead + Send + Unpin>>;
pub(super) type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// Returns a connection that is logged in, and has asked for the session's subscriptions.
pub(super) async fn dial(
    node: &BrokerNode,
    credentials: &Credentials,
    session: &Session,
) -> io::Result<(Reader, Writer)> {
    let password = credentials.load_password().map_err(denied)?;
    let (mut frames, mut writer) = open(node, credentials).await?;
    let connect = session.connect(credentials.username.as_deref(), password.as_ref());
    // If this fails, the broker may still have said why.
    let _ = write_packet(&mut writer, &connect).await;
    let error = match within("it does not answer", frames.next()).await {
        Ok(Frame::Packet(Packet::ConnAck(answer))) => {
            check_connack(answer.code, credentials)?;
            for subscribe in session.subscribes() {
                write_packet(&mut writer, &subscribe).await?;
            }
            return Ok((frames, writer));
        }
        Ok(_) => not_mqtt(),
        Err(error) => tls::explain(error, credentials),
    };
    drop((frames, writer));
    if !node.has_tls && error.kind() != io::ErrorKind::TimedOut && expects_tls(node).await {
        return Err(denied("it speaks TLS, and mqtt:// is without. Write mqtts://"));
    }
    Err(error)
}

async fn open(node: &BrokerNode, credentials: &Credentials) -> io::Result<(Reader, Writer)> {
    let stream = connect_tcp(node).await?;
    if !node.has_tls {
        let (reader, writer) = tokio::io::split(stream);
        return Ok((Frames::new(Box::new(reader)), Box::new(writer)));
    }
    let silence = "it does not answer the TLS handshake. Is that a port with TLS?";
    let (reader, writer) =
        tokio::io::split(within(silence, tls::secure(stream, &node.host, credentials)).await?);
    Ok((Frames::new(Box::new(reader)), Box::new(writer)))
}

async fn connect_tcp(node: &BrokerNode) -> io::Result<NoDelayStream> {
    let stream = TcpStream::connect((node.host.as_str(), node.port));
    NoDelayStream::new(within("it does not answer", stream).await?)
}

/// A TLS port closes on plain MQTT with no error, so a handshake is tried.
async fn expects_tls(node: &BrokerNode) -> bool {
    let Ok(stream) = connect_tcp(node).await else { return false };
    timeout(STEP_TIMEOUT, tls::is_spoken(stream, &node.host)).await.unwrap_or(false)
}

fn check_connack(answer: ConnectReturnCode, credentials: &Credentials) -> io::Result<()> {
    Err(match answer {
        ConnectReturnCode::Success => return Ok(()),
        ConnectReturnCode::RefusedProtocolVersion => denied("it does not speak MQTT 3.1.1"),
        ConnectReturnCode::BadClientId => denied("it refuses the client id"),
        ConnectReturnCode::ServiceUnavailable => io::Error::other("it says that it is unavailable"),
        ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized => {
            match &credentials.username {
                Some(name) => denied(format!(
                    "it refuses the user name or the password of {name:?}. Has that been renewed or revoked, or has the broker yet to be reloaded?"
                )),
                None => denied(
                    "it does not let anonymous clients in. Set `username` and `password_file`",
                ),
            }
        }
    })
}

async fn within<T>(silence: &str, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(STEP_TIMEOUT, step)
        .await
        .map_err(|_| io::Error::new(io::ErrorKind::TimedOut, silence))?
}

/// Writes one packet, and flushes it.
pub(super) async fn write_packet(
    writer: &mut (impl AsyncWrite + Unpin),
    packet: &Packet,
) -> io::Result<()> {
    let mut bytes = BytesMut::new();
    packet.write(&mut bytes, usize::MAX).map_err(io::Error::other)?;
    writer.write_all(&bytes).await?;
    writer.flush().await
}
