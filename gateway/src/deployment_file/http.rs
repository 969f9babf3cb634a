//! The `[http]` table.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use fogline_host::failure::Failure;
use fogline_host::settings::{Address, Checked, Field, Secret, SecretSource, Setting};
use serde::Deserialize;

/// Nothing slows a guesser down, so the token itself must.
const LEAST_TOKEN_BYTES: usize = 16;

#[derive(Deserialize)]
pub(super) struct HttpTable {
    listen: Field<Address>,
    token: Field<Secret>,
    token_file: Field<Secret>,
    token_env: Field<Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpSettings {
    pub listen: SocketAddr,
    token: Option<SecretSource>,
    /// Whether any free port will do if that one is taken.
    pub is_movable: bool,
}

impl HttpSettings {
    pub const USUAL_ADDRESS: SocketAddr =
        SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);

    /// Without a token, so `listen` must be on loopback. By default it takes the usual port or a free one.
    pub fn of_demo(listen: Option<SocketAddr>) -> Self {
        Self {
            listen: listen.unwrap_or(Self::USUAL_ADDRESS),
            token: None,
            is_movable: listen.is_none(),
        }
    }

    pub(super) fn read(table: &Setting<HttpTable>) -> Checked<Self> {
        let token = SecretSource::read(&table.token, &table.token_file, &table.token_env)?;
        let listen = table.listen.or(Self::USUAL_ADDRESS);
        if token.is_none() && !listen.ip().is_loopback() {
            return Err(table.listen.error(
                "beyond loopback, anyone could read the decisions and send labels. Add token_file = \"http.token\" under [http], and make that file with `openssl rand -hex 16 > http.token`",
            ));
        }
        Ok(Self { listen, token, is_movable: false })
    }

    /// Reads the token, if there is to be one.
    pub fn token(&self) -> Result<Option<Secret>, Failure> {
        let Some(source) = &self.token else { return Ok(None) };
        let token = source.load()?;
        let text = token.expose();
        if text.len() < LEAST_TOKEN_BYTES || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::BadInput(format!(
                "the token under [http] must be at least {LEAST_TOKEN_BYTES} ASCII characters, without spaces. `openssl rand -hex 16` makes one"
            )));
        }
        Ok(Some(token))
    }

    /// Where it can be reached from its own machine.
    pub fn local_address(&self) -> SocketAddr {
        match self.listen {
            SocketAddr::V4(any) if any.ip().is_unspecified() => {
                (Ipv4Addr::LOCALHOST, any.port()).into()
            }
            SocketAddr::V6(any) if any.ip().is_unspecified() => {
                (Ipv6Addr::LOCALHOST, any.port()).into()
            }
            one => one,
        }
    }
}
