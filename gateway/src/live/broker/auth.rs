//! The embedded broker's certificate and accounts, as they were when last read.

use std::collections::HashMap;
use std::sync::Arc;

use fogline_host::failure::Failure;
use fogline_host::wording::quoted;
use fogline_io::mqtt::tls_provider;
use rumqttc::Connect;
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
    pub(super) fn admit(&self, connect: &Connect) -> Result<Option<Credential>, String> {
        let Some(accounts) = &self.accounts else { return Ok(None) };
        let login = connect.login.as_ref().ok_or("it gives no user name")?;
        // An unknown name is not shown, since it may be a password in the wrong place.
        let (password, rights) =
            accounts.get(&login.username).ok_or("its user name has no account")?;
        let name = quoted(&login.username);
        if !password.verify(&login.password) {
            return Err(format!("it has the wrong password for {name}"));
        }
        if let Some(will) = connect.last_will.as_ref().filter(|will| !rights.may_write(&will.topic))
        {
            return Err(format!("{name} may not leave a last will on {}", quoted(&will.topic)));
        }
        Ok(Some(Credential { username: login.username.clone(), password: password.clone() }))
    }

    /// `None` once the account has been renewed or revoked.
    pub(super) fn rights(&self, credential: &Credential) -> Option<&Rights> {
        let (password, rights) = self.accounts.as_ref()?.get(&credential.username)?;
        (*password == credential.password).then_some(rights)
    }
}
