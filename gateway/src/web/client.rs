//! Asks a running gateway, for the `status` command.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::str::FromStr;
use std::{fmt, io};

use axum::http::Uri;
use fogline_engine::monitor::Overview;
use fogline_host::failure::Failure;
use fogline_host::settings::Secret;

use super::requests::PATIENCE;

const MAX_ANSWER_BYTES: u64 = 64 << 20;

/// Where a gateway serves HTTP.
#[derive(Clone, Debug)]
pub(crate) struct StatusClient {
    host: String,
    port: u16,
}

impl From<SocketAddr> for StatusClient {
    fn from(address: SocketAddr) -> Self {
        let host = if address.is_ipv6() {
            format!("[{}]", address.ip())
        } else {
            address.ip().to_string()
        };
        Self { host, port: address.port() }
    }
}

impl FromStr for StatusClient {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let is_plain =
            |uri: &Uri| matches!(uri.scheme_str(), None | Some("http")) && uri.path().len() <= 1;
        let site = |uri: Uri| {
            Some(Self { host: uri.host()?.to_owned(), port: uri.port_u16().unwrap_or(80) })
        };
        url.parse()
            .ok()
            .filter(is_plain)
            .and_then(site)
            .ok_or("give http://HOST:PORT, such as http://pi.local:8080")
    }
}

impl fmt::Display for StatusClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://{}:{}", self.host, self.port)
    }
}

impl StatusClient {
    /// The answer to `/api/status` as it came, and what it means.
    pub fn status(&self, token: Option<&Secret>) -> Result<(String, Overview), Failure> {
        let answer = self.get("/api/status", token).map_err(|error| {
            Failure::Other(format!(
                "cannot reach {self}: {error}. Is the gateway running, with an [http] table in its deployment?"
            ))
        })?;
        let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
        let complaint = || {
            Some(
                serde_json::from_str::<serde_json::Value>(body).ok()?["error"]
                    .as_str()?
                    .escape_debug()
                    .to_string(),
            )
        };
        let cause = match (head.split(' ').nth(1), serde_json::from_str(body)) {
            (Some("200"), Ok(overview)) => return Ok((body.to_owned(), overview)),
            (Some("401"), _) if token.is_none() => {
                "it needs its token. Name the deployment file, which says where that is".to_owned()
            }
            _ => complaint()
                .unwrap_or_else(|| "it does not answer as a Fogline gateway does".to_owned()),
        };
        Err(Failure::Other(format!("{self}: {cause}")))
    }

    /// By HTTP/1.0, whose answer is simply all that comes.
    fn get(&self, path: &str, token: Option<&Secret>) -> io::Result<String> {
        let Self { host, port } = self;
        let mut stream = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in (host.trim_matches(['[', ']']), *port).to_socket_addrs()? {
            stream = stream.or_else(|_: io::Error| TcpStream::connect_timeout(&address, PATIENCE));
        }
        let (mut stream, mut answer) = (stream?, Vec::new());
        stream.set_read_timeout(Some(2 * PATIENCE))?;
        let login = token
            .map(|it| format!("Authorization: Bearer {}\r\n", it.expose()))
            .unwrap_or_default();
        stream.write_all(
            format!("GET {path} HTTP/1.0\r\nHost: {host}:{port}\r\n{login}\r\n").as_bytes(),
        )?;
        stream.take(MAX_ANSWER_BYTES).read_to_end(&mut answer)?;
        Ok(String::from_utf8_lossy(&answer).into_owned())
    }
}
