//! Asks a running gateway, for the `status` command.

use std::fmt;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::str::FromStr;

use axum::http::{StatusCode, Uri};
use fogline_engine::monitor::Overview;
use fogline_host::failure::Failure;
use fogline_host::settings::Secret;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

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
        let refusal = |cause: &str| Failure::Other(format!("{self}: {cause}"));
        let not_a_gateway = || refusal("it does not answer as a Fogline gateway does");
        let (status, body) = self.get("/api/status", token).map_err(|error| match error {
            ureq::Error::Protocol(_) | ureq::Error::BodyExceedsLimit(_) => not_a_gateway(),
            ureq::Error::Io(error) if error.kind() == ErrorKind::UnexpectedEof => not_a_gateway(),
            _ => Failure::Other(format!(
                "cannot reach {self}: {}. Is the gateway running there?",
                error.into_io()
            )),
        })?;
        match (status, serde_json::from_str(&body)) {
            (StatusCode::OK, Ok(overview)) => Ok((body, overview)),
            (StatusCode::UNAUTHORIZED, _) if token.is_none() => Err(refusal(
                "it needs its token. Name the deployment file, which says where that is",
            )),
            _ => {
                let answer: serde_json::Value = serde_json::from_str(&body).unwrap_or_default();
                let cause = answer["error"].as_str().ok_or_else(not_a_gateway)?;
                Err(refusal(&cause.escape_debug().to_string()))
            }
        }
    }

    fn get(&self, path: &str, token: Option<&Secret>) -> Result<(StatusCode, String), ureq::Error> {
        let mut request = ureq::get(format!("{self}{path}"));
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {}", token.expose()));
        }
        // With no proxy and no redirect, the token goes to this address alone.
        let mut response = (request.config().proxy(None).max_redirects(0))
            .http_status_as_error(false)
            .timeout_connect(Some(PATIENCE))
            .timeout_recv_response(Some(2 * PATIENCE))
            .timeout_recv_body(Some(2 * PATIENCE))
            .build()
            .call()?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec()?;
        Ok((response.status(), String::from_utf8_lossy(&body).into_owned()))
    }
}

/// The token is in the fragment, which a browser sends to no server and so to no log.
pub(crate) fn page_link(url: &str, token: Option<&Secret>) -> String {
    let fragment =
        token.map(|it| format!("#token={}", utf8_percent_encode(it.expose(), NON_ALPHANUMERIC)));
    format!("{}/{}", url.trim_end_matches('/'), fragment.unwrap_or_default())
}
