//! Checks each request's host, origin and token. A browser can reach this port for any page that it shows.
//!
//! There are no cookies, so a browser never adds the token by itself to another page's request.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use fogline_host::settings::Secret;

use super::problem;

/// Only the page's own files run, and nothing is ever parsed as HTML. Who may frame it follows.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'; frame-ancestors";
const HEADERS: [(&str, &str); 4] = [
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Where a request came from.
#[derive(Clone, Copy)]
pub(super) struct Peer(pub IpAddr);

pub(super) struct Guard {
    /// A demo has none.
    pub token: Option<Secret>,
    /// Whether viewing and labelling need it too.
    pub is_private: bool,
    pub ingress: Option<IpAddr>,
}

impl Guard {
    fn is_ingress(&self, request: &Request) -> bool {
        let peer = request.extensions().get().map(|Peer(ip)| ip.to_canonical());
        self.ingress.is_some() && peer == self.ingress
    }

    fn refusal_cause(&self, headers: &HeaderMap, is_ingress: bool) -> Option<&'static str> {
        let text = |name| headers.get(name).and_then(|it: &HeaderValue| it.to_str().ok());
        let host = text("host").unwrap_or_default();
        // Against DNS rebinding: any other name may be an attacker's that resolves to this machine.
        if !self.is_private && !is_loopback(host) {
            return Some("Host must be localhost or a loopback address, unless [http] has a token");
        }
        let hosts = [Some(host), text("x-forwarded-host").filter(|_| is_ingress)];
        // A proxy in front may have added TLS.
        let is_own = |origin: &HeaderValue| {
            let is_of =
                |host| ["http", "https"].iter().any(|it| *origin == format!("{it}://{host}"));
            hosts.into_iter().flatten().any(is_of)
        };
        let is_foreign = headers.get(header::ORIGIN).is_some_and(|origin| !is_own(origin));
        is_foreign.then_some("a page from another origin may not use this gateway")
    }
}

/// For every request.
pub(super) async fn admit(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let is_ingress = guard.is_ingress(&request);
    let mut response = match guard.refusal_cause(request.headers(), is_ingress) {
        Some(cause) => problem(StatusCode::FORBIDDEN, cause),
        None => next.run(request).await,
    };
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    // Home Assistant shows it in a frame of its own origin.
    let policy = format!("{POLICY} {}", if is_ingress { "'self'" } else { "'none'" });
    headers.extend(
        policy.try_into().ok().map(|it: HeaderValue| (header::CONTENT_SECURITY_POLICY, it)),
    );
    response
}

/// For viewing and labelling.
pub(super) async fn require_token_if_private(
    guard: State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    if guard.is_private {
        require_token(guard, request, next).await
    } else {
        next.run(request).await
    }
}

/// For editing.
pub(super) async fn require_token(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let shown = request.headers().get(header::AUTHORIZATION).and_then(|value| {
        let (scheme, shown) = value.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(shown.trim())
    });
    let is_right = |(token, shown): (&Secret, &str)| token.matches(shown.as_bytes());
    if guard.is_ingress(&request) || guard.token.as_ref().zip(shown).is_some_and(is_right) {
        return next.run(request).await;
    }
    let cause = match shown {
        Some(_) => "that is not the token of this gateway",
        None => "this gateway needs its token. Send Authorization: Bearer TOKEN",
    };
    ([(header::WWW_AUTHENTICATE, "Bearer")], problem(StatusCode::UNAUTHORIZED, cause))
        .into_response()
}

/// With any port, since a tunnel may change that.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
