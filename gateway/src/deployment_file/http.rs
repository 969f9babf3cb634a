//! The `[http]` table.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use fogline_host::failure::Failure;
use fogline_host::settings::{Address, Checked, Field, Secret, SecretSource, Setting, Text};
use serde::Deserialize;

/// Nothing slows a guesser down, so the token itself must.
const LEAST_TOKEN_BYTES: usize = 16;

#[derive(Deserialize)]
pub(super) struct HttpTable {
    listen: Field<Address>,
    token: Field<Secret>,
    token_file: Field<Secret>,
    token_env: Field<Secret>,
    ingress: Field<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpSettings {
    pub listen: SocketAddr,
    token: Option<SecretSource>,
    /// Whether every request needs the token, and not only those that edit.
    pub is_private: bool,
    /// A proxy that has logged its users in, as Home Assistant's ingress does.
    pub ingress: Option<IpAddr>,
    /// Whether another port will do if that one is taken.
    pub is_movable: bool,
}

impl HttpSettings {
    pub const USUAL_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);

    /// Where there is no `[http]`.
    pub fn usual(is_private: bool) -> Self {
        Self {
            listen: Self::USUAL_ADDRESS,
            token: None,
            is_private,
            ingress: None,
            is_movable: true,
        }
    }

    /// The same at the address of a flag, if there is one.
    #[must_use]
    pub fn at(self, listen: Option<SocketAddr>) -> Self {
        let Some(listen) = listen else { return self };
        let is_private = self.is_private || !listen.ip().is_loopback();
        Self { listen, is_private, is_movable: false, ..self }
    }

    pub(super) fn read(table: &HttpTable) -> Checked<Self> {
        let token = SecretSource::read(&table.token, &table.token_file, &table.token_env)?;
        let ingress = table.ingress.try_map(|it: &Setting<Text>| {
            it.parse()
                .map_err(|_| it.error(r#"`ingress` must be an IP address, such as "172.30.32.2""#))
        })?;
        let is_private = token.is_some() || ingress.is_some();
        let listen = table.listen.value();
        if !is_private && listen.is_some_and(|it: SocketAddr| !it.ip().is_loopback()) {
            return Err(table.listen.error(
                "beyond loopback, anyone could read the decisions and send labels. Add token_file = \"http.token\" under [http], and make that file with `openssl rand -hex 16 > http.token`",
            ));
        }
        Ok(Self { token, ingress, ..Self::usual(is_private) }.at(listen))
    }

    /// Reads the token, if the file names one.
    pub fn token(&self) -> Result<Option<Secret>, Failure> {
        self.token.as_ref().map(load_token).transpose()
    }
}

pub(super) fn load_token(source: &SecretSource) -> Result<Secret, Failure> {
    let token = source.load()?;
    let text = token.expose();
    if text.len() < LEAST_TOKEN_BYTES || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::BadInput(format!(
            "the token under [http] must be at least {LEAST_TOKEN_BYTES} ASCII characters, without spaces. `openssl rand -hex 16` makes one"
        )));
    }
    Ok(token)
}

/// Where a listener can be reached from its own machine.
pub(crate) fn local_address(listen: SocketAddr) -> SocketAddr {
    match listen.ip() {
        ip if !ip.is_unspecified() => listen,
        IpAddr::V4(_) => (Ipv4Addr::LOCALHOST, listen.port()).into(),
        IpAddr::V6(_) => (Ipv6Addr::LOCALHOST, listen.port()).into(),
    }
}

/// An address, and then those to take in its place. They are the same at each start, but for the last.
pub(crate) fn with_spare_ports(usual: SocketAddr) -> impl Iterator<Item = SocketAddr> {
    (usual.port()..=usual.port().saturating_add(9))
        .chain([0])
        .map(move |port| (usual.ip(), port).into())
}
