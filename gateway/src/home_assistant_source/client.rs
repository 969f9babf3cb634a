//! One logged-in connection to Home Assistant.

use std::collections::VecDeque;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use axum::http::{Method, Request, header};
use bytes::Bytes;
use fogline_host::settings::{Secret, SettingsError};
use fogline_io::mqtt::{NoDelayStream, secure_stream};
use futures_util::{SinkExt, StreamExt};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config, tungstenite};

use crate::deployment_file::HomeAssistantSource;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(8);
/// A day of a busy sensor's history takes a small computer seconds.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// After this much silence it is pinged, and after as much again it is given up.
const PING_AFTER: Duration = Duration::from_secs(20);
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const MAX_WAITING_EVENTS: usize = 64;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SourceError {
    #[error("Home Assistant cannot be reached: {0}")]
    Unreachable(#[from] io::Error),
    #[error("Home Assistant does not answer")]
    Silent,
    #[error("Home Assistant has closed the connection")]
    Closed,
    #[error(
        "that address does not answer as Home Assistant does. Give it without a dashboard's path"
    )]
    Foreign,
    #[error(
        "Home Assistant refuses the token. Make a long-lived one in its profile, under Security"
    )]
    Token,
    #[error("Home Assistant refuses `{command}`: {cause}")]
    Refused { command: String, cause: String },
    #[error(transparent)]
    Settings(#[from] SettingsError),
}

impl From<tungstenite::Error> for SourceError {
    fn from(error: tungstenite::Error) -> Self {
        use tungstenite::Error;
        use tungstenite::error::ProtocolError::ResetWithoutClosingHandshake;
        match error {
            Error::Io(error) => error.into(),
            Error::ConnectionClosed | Error::Protocol(ResetWithoutClosingHandshake) => Self::Closed,
            Error::Capacity(error) => io::Error::other(error).into(),
            Error::Http(answer) if answer.status().is_server_error() => {
                io::Error::other(format!("a proxy before it says {}", answer.status())).into()
            }
            _ => Self::Foreign,
        }
    }
}

impl From<serde_json::Error> for SourceError {
    fn from(_: serde_json::Error) -> Self {
        Self::Foreign
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[derive(Deserialize)]
struct Answer {
    r#type: String,
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    event: Option<Box<RawValue>>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

pub(crate) struct Client {
    source: HomeAssistantSource,
    token: Secret,
    socket: WebSocketStream<Box<dyn Stream>>,
    /// This machine's address, as seen from the connection.
    pub local_ip: IpAddr,
    last_id: u64,
    /// Those that came while an answer was awaited.
    events: VecDeque<Box<RawValue>>,
}

impl Client {
    pub async fn connect(source: &HomeAssistantSource) -> Result<Self, SourceError> {
        within(LOGIN_TIMEOUT, Self::log_in(source.clone(), source.token.load()?)).await
    }

    async fn log_in(source: HomeAssistantSource, token: Secret) -> Result<Self, SourceError> {
        let (stream, local_ip) = open(&source).await?;
        let url = format!("ws://{}{}", source.url.authority(), source.url.api_path("websocket"));
        let limit = Some(MAX_MESSAGE_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let (socket, _) = client_async_with_config(url, stream, Some(config)).await?;
        let mut client =
            Self { source, token, socket, local_ip, last_id: 0, events: VecDeque::new() };
        // The token goes only to what asks for it as Home Assistant does.
        if client.receive().await?.r#type != "auth_required" {
            return Err(SourceError::Foreign);
        }
        client.write(&json!({ "type": "auth", "access_token": client.token.expose() })).await?;
        match client.receive().await?.r#type.as_str() {
            "auth_ok" => Ok(client),
            _ => Err(SourceError::Token),
        }
    }

    pub fn host(&self) -> &str {
        self.source.url.host()
    }

    async fn write(&mut self, message: &Value) -> Result<(), SourceError> {
        Ok(self.socket.send(Message::text(message.to_string())).await?)
    }

    async fn send(&mut self, command: &mut Value) -> Result<u64, SourceError> {
        self.last_id += 1;
        command["id"] = self.last_id.into();
        self.write(command).await.map(|()| self.last_id)
    }

    async fn receive(&mut self) -> Result<Answer, SourceError> {
        loop {
            match self.socket.next().await.transpose()? {
                Some(Message::Text(text)) => return Ok(serde_json::from_str(&text)?),
                Some(Message::Close(_)) | None => return Err(SourceError::Closed),
                Some(_) => {}
            }
        }
    }

    /// Sends a command, and waits for its result.
    pub async fn ask<T: DeserializeOwned>(&mut self, mut command: Value) -> Result<T, SourceError> {
        let exchange = async {
            let id = self.send(&mut command).await?;
            loop {
                let answer = self.receive().await?;
                match answer.event {
                    Some(event) if self.events.len() < MAX_WAITING_EVENTS => {
                        self.events.push_back(event)
                    }
                    None if answer.id == Some(id) => return Ok((answer.result, answer.error)),
                    _ => {}
                }
            }
        };
        match within(ANSWER_TIMEOUT, exchange).await? {
            (_, Some(Refusal { message })) => {
                Err(refused(command["type"].as_str().unwrap_or_default(), &message))
            }
            (result, None) => {
                Ok(serde_json::from_str(result.as_ref().map_or("null", |it| it.get()))?)
            }
        }
    }

    /// The next event of any subscription. It fails if the connection is dead.
    pub async fn next_event<T: DeserializeOwned>(&mut self) -> Result<T, SourceError> {
        let mut is_pinged = false;
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(serde_json::from_str(event.get())?);
            }
            match timeout(PING_AFTER, self.receive()).await {
                Ok(answer) => self.events.extend(answer.inspect(|_| is_pinged = false)?.event),
                Err(_) if std::mem::replace(&mut is_pinged, true) => {
                    return Err(SourceError::Silent);
                }
                Err(_) => _ = within(PING_AFTER, self.send(&mut json!({ "type": "ping" }))).await?,
            }
        }
    }

    /// A request of the REST API, for what the WebSocket does not have. With a body it is a POST.
    pub async fn fetch(&mut self, path: &str, body: Option<Value>) -> Result<Value, SourceError> {
        let request = Request::builder()
            .method(if body.is_some() { Method::POST } else { Method::GET })
            .uri(self.source.url.api_path(path))
            .header(header::HOST, self.source.url.authority())
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token.expose()))
            .header(header::CONTENT_TYPE, "application/json")
            .body(Full::new(Bytes::from(body.map(|it| it.to_string()).unwrap_or_default())));
        let source = &self.source;
        let exchange = async {
            let stream = TokioIo::new(open(source).await?.0);
            let (mut sender, connection) =
                hyper::client::conn::http1::handshake(stream).await.map_err(io::Error::other)?;
            tokio::spawn(connection);
            let answer = sender.send_request(request.map_err(io::Error::other)?).await;
            let (head, body) = answer.map_err(io::Error::other)?.into_parts();
            if !head.status.is_success() {
                return Err(refused(
                    path,
                    &format!("{}. Is the token an administrator's?", head.status),
                ));
            }
            let body = Limited::new(body, MAX_MESSAGE_BYTES).collect().await;
            Ok(serde_json::from_slice(&body.map_err(io::Error::other)?.to_bytes())?)
        };
        within(ANSWER_TIMEOUT, exchange).await
    }
}

pub(super) fn refused(command: &str, cause: &str) -> SourceError {
    let cause = cause[..cause.floor_char_boundary(200)].replace(char::is_control, " ");
    SourceError::Refused { command: command.to_owned(), cause }
}

async fn open(source: &HomeAssistantSource) -> io::Result<(Box<dyn Stream>, IpAddr)> {
    let HomeAssistantSource { url, authorities, .. } = source;
    let stream = TcpStream::connect((url.host(), url.port())).await?;
    let (local_ip, stream) = (stream.local_addr()?.ip(), NoDelayStream::new(stream)?);
    match url.has_tls() {
        true => {
            Ok((Box::new(secure_stream(stream, url.host(), authorities.as_ref()).await?), local_ip))
        }
        false => Ok((Box::new(stream), local_ip)),
    }
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = Result<T, SourceError>>,
) -> Result<T, SourceError> {
    timeout(limit, step).await.map_err(|_| SourceError::Silent)?
}
