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

/// Only the page's own files run, nothing is ever parsed as HTML, and no other page can frame it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) type Token = Option<Arc<Secret>>;

/// For every request.
pub(super) async fn admit(State(token): State<Token>, request: Request, next: Next) -> Response {
    let mut response = match refusal_cause(request.headers(), token.is_some()) {
        Some(cause) => problem(StatusCode::FORBIDDEN, cause),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    response
}

fn refusal_cause(headers: &HeaderMap, has_token: bool) -> Option<&'static str> {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    // Against DNS rebinding: any other name may be an attacker's that resolves to this machine.
    if !has_token && !is_loopback(host) {
        return Some("Host must be localhost or a loopback address, unless [http] has a token");
    }
    // A proxy in front may have added TLS.
    let is_own = |origin: &HeaderValue| {
        ["http", "https"].iter().any(|scheme| *origin == format!("{scheme}://{host}"))
    };
    let is_foreign = headers.get(header::ORIGIN).is_some_and(|origin| !is_own(origin));
    is_foreign.then_some("a page from another origin may not use this gateway")
}

/// For all but the page's own files and `/healthz`.
pub(super) async fn require_token(
    State(token): State<Token>,
    request: Request,
    next: Next,
) -> Response {
    let shown = request.headers().get(header::AUTHORIZATION).and_then(|value| {
        let (scheme, shown) = value.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(shown.trim())
    });
    let cause = match (token, shown) {
        (None, _) => return next.run(request).await,
        (Some(token), Some(shown)) if token.matches(shown.as_bytes()) => {
            return next.run(request).await;
        }
        (Some(_), Some(_)) => "that is not the token that [http] names",
        (Some(_), None) => "this gateway needs its token. Send Authorization: Bearer TOKEN",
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
