//! Where the broker is.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::str::FromStr;

use crate::process::Failure;

const DEFAULT_PORT: u16 = 1883;

/// A broker's host and port, written `mqtt://HOST[:PORT]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokerAddress {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) login: Option<Login>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Login {
    pub username: String,
    pub password: String,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").finish_non_exhaustive()
    }
}

impl BrokerAddress {
    /// Not left to clap, which would repeat a URL that might hold a password.
    pub(crate) fn from_flag(url: &str) -> Result<Self, Failure> {
        url.parse().map_err(|cause| Failure::bad_input(format!("--broker: {cause}")))
    }

    /// The same broker, entered with a user name and a password that are never shown.
    #[must_use]
    pub fn with_login(self, username: String, password: String) -> Self {
        Self { login: Some(Login { username, password }), ..self }
    }
}

impl FromStr for BrokerAddress {
    type Err = &'static str;

    /// The messages never repeat the URL, which might hold a password.
    fn from_str(url: &str) -> Result<Self, Self::Err> {
        let authority = match url.split_once("://") {
            Some(("mqtt" | "tcp", rest)) => rest.trim_end_matches('/'),
            Some(_) => return Err("the broker's URL must start with mqtt://"),
            None => url,
        };
        if authority.contains('@') {
            return Err("the broker's URL cannot hold a user name or password");
        }
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|port| *port > 0)),
            None => (authority, Some(DEFAULT_PORT)),
        };
        let port = port.ok_or("the broker's port must be a number from 1 to 65535")?;
        let ipv6 = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let is_name = !host.is_empty()
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        ipv6.filter(|host| host.parse::<Ipv6Addr>().is_ok())
            .or(is_name.then_some(host))
            .map(|host| Self { host: host.to_owned(), port, login: None })
            .ok_or("the broker's URL needs a host, as in mqtt://127.0.0.1:1883")
    }
}

impl From<SocketAddr> for BrokerAddress {
    fn from(address: SocketAddr) -> Self {
        Self { host: address.ip().to_string(), port: address.port(), login: None }
    }
}

impl fmt::Display for BrokerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') {
            write!(f, "mqtt://[{host}]:{port}")
        } else {
            write!(f, "mqtt://{host}:{port}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_read() {
        for (written, meant) in [
            ("mqtt://pi.local", "mqtt://pi.local:1883"),
            ("tcp://127.0.0.1:1884/", "mqtt://127.0.0.1:1884"),
            ("localhost:99", "mqtt://localhost:99"),
            ("mqtt://[::1]", "mqtt://[::1]:1883"),
            ("mqtt://[::1]:7", "mqtt://[::1]:7"),
        ] {
            assert_eq!(written.parse::<BrokerAddress>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn a_bad_url_is_refused_with_its_cause() {
        for (url, cause) in [
            ("http://pi", "mqtt://"),
            ("mqtt://pi:70000", "port"),
            ("mqtt://", "host"),
            ("mqtt://pi/path", "host"),
            ("mqtt://me:secret@pi", "password"),
        ] {
            assert!(url.parse::<BrokerAddress>().unwrap_err().contains(cause), "{url}");
        }
    }
}
