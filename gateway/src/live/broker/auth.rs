//! The embedded broker's certificate and accounts, as they were when last read.

use std::collections::HashMap;
use std::sync::Arc;

use fogline_host::failure::Failure;
use fogline_host::wording::quoted;
use fogline_io::mqtt::tls_provider;
use mqtt5::packet::connect::ConnectPacket;
use rustls::ServerConfig;
use rustls::sign::SingleCertAndKey;
use tokio_rustls::TlsAcceptor;

use crate::access::{PasswordHash, Register, Rights};
use crate::deployment_file::DeploymentFile;

/// The default lets anybody do anything.
#[derive(Default)]
pub(crate) struct BrokerAuth {
    pub(super) tls: Option<TlsAcceptor>,
    /// By user name.
    accounts: Option<HashMap<String, (PasswordHash, Rights)>>,
}

/// A successful login. It becomes invalid when its account is renewed or revoked.
pub(super) struct Credential {
    pub username: String,
    password: PasswordHash,
}

impl BrokerAuth {
    /// Reads the deployment's `access` folder, if it has one.
    pub fn load(config: &DeploymentFile) -> Result<Self, Failure> {
        let Some(folder) = &config.broker.access else { return Ok(Self::default()) };
        let register = Register::load(folder, &config.deployment.name)?.ok_or_else(|| {
            let folder = folder.broker();
            Failure::BadInput(format!("{} has no accounts. Run `provision`", folder.display()))
        })?;
        let accounts = register.accounts().iter().map(|account| {
            let entry = (account.password.clone(), Rights::of(account, config));
            (account.holder.username(&config.deployment.name), entry)
        });
        let mut auth = Self { tls: None, accounts: Some(accounts.collect()) };
        if config.broker.address.has_tls() {
            let certificate = SingleCertAndKey::from(folder.broker_certificate().load()?);
            let config = ServerConfig::builder_with_provider(tls_provider())
                .with_safe_default_protocol_versions()
                .map_err(|error| Failure::Other(format!("cannot start TLS: {error}")))?
                .with_no_client_auth()
                .with_cert_resolver(Arc::new(certificate));
            auth.tls = Some(Arc::new(config).into());
        }
        Ok(auth)
    }

    /// `Ok(None)` if there are no accounts. The error says why the client is refused.
    pub(super) fn admit(&self, connect: &ConnectPacket) -> Result<Option<Credential>, String> {
        let Some(accounts) = &self.accounts else { return Ok(None) };
        let username = connect.username.as_ref().ok_or("it gives no user name")?;
        // An unknown name is not shown, since it may be a password in the wrong place.
        let (password, rights) = accounts.get(username).ok_or("its user name has no account")?;
        let name = quoted(username);
        let given = connect.password.as_deref().and_then(|bytes| str::from_utf8(bytes).ok());
        if !given.is_some_and(|given| password.verify(given)) {
            return Err(format!("it has the wrong password for {name}"));
        }
        if let Some(will) = connect.will.as_ref().filter(|will| !rights.may_write(&will.topic)) {
            return Err(format!("{name} may not leave a last will on {}", quoted(&will.topic)));
        }
        Ok(Some(Credential { username: username.clone(), password: password.clone() }))
    }

    /// Whether a client's rights pass a test. A renewed or revoked account passes none, and nor
    /// does a client that came in before there were accounts.
    pub(super) fn allows(
        &self,
        credential: Option<&Credential>,
        test: impl FnOnce(&Rights) -> bool,
    ) -> bool {
        let Some(accounts) = &self.accounts else { return true };
        credential.is_some_and(|given| {
            let account = accounts.get(&given.username);
            account.is_some_and(|(password, rights)| *password == given.password && test(rights))
        })
    }
}
