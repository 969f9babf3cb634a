//! Keeps other web pages out. A browser on this machine can reach loopback for any of them.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use super::problem;

pub(super) async fn admit(request: Request, next: Next) -> Response {
    let headers = request.headers();
    // Any other name may be a stranger's, made to resolve to this machine.
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let mut response = match (host.filter(|host| is_loopback(host)), headers.get(header::ORIGIN)) {
        (None, _) => problem(StatusCode::FORBIDDEN, "Host must be localhost or a loopback address"),
        (Some(host), Some(origin)) if *origin != format!("http://{host}") => {
            problem(StatusCode::FORBIDDEN, "a page from another origin may not use this gateway")
        }
        _ => next.run(request).await,
    };
    let no_sniffing = HeaderValue::from_static("nosniff");
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, no_sniffing);
    response
}

/// With any port, since a tunnel may change that.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}
