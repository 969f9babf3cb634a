//! TLS toward a broker, which is always verified, and its failures in an operator's words.

use std::io;
use std::sync::Arc;

use fogline_host::wording::listed;
use jiff::Timestamp;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{ServerName, UnixTime};
use rustls::sign::SingleCertAndKey;
use rustls::{AlertDescription, CertificateError, ClientConfig, Error, RootCertStore};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::credentials::{Credentials, PemFile};
use super::socket::NoDelayStream;

/// The cryptography, for both ends.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it alone builds for every target"
)]
pub fn tls_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(super) async fn secure(
    stream: NoDelayStream,
    host: &str,
    credentials: &Credentials,
) -> io::Result<TlsStream<NoDelayStream>> {
    let authorities = match &credentials.authorities {
        Some(file) => file.authorities().map_err(denied)?,
        None => system_authorities()?,
    };
    let certificate = credentials.certificate.as_ref().map(|files| files.load());
    let certificate = certificate.transpose().map_err(denied)?.map(SingleCertAndKey::from);
    handshake(stream, host, authorities, certificate).await.map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => denied(
            "it hung up on the TLS handshake, as a port without TLS does. Check the port, or write mqtt://",
        ),
        _ => explain(error, credentials),
    })
}

/// TLS toward any other server, which these authorities or else the system's must vouch for.
pub async fn secure_stream(
    stream: NoDelayStream,
    host: &str,
    authorities: Option<&PemFile>,
) -> io::Result<TlsStream<NoDelayStream>> {
    let roots =
        authorities.map_or_else(system_authorities, |it| it.authorities().map_err(denied))?;
    let credentials = Credentials { authorities: authorities.cloned(), ..Credentials::default() };
    handshake(stream, host, roots, None).await.map_err(|error| match cause_of(&error) {
        Some(Error::InvalidCertificate(fault)) => denied(explain_certificate(fault, &credentials)),
        _ => error,
    })
}

/// Whether the other end answers a handshake. Nobody is trusted, so it goes no further.
pub(super) async fn is_spoken(stream: NoDelayStream, host: &str) -> bool {
    let outcome = handshake(stream, host, RootCertStore::empty(), None).await;
    let cause = outcome.as_ref().err().and_then(cause_of);
    matches!(cause, Some(Error::InvalidCertificate(_) | Error::AlertReceived(_)))
}

async fn handshake(
    stream: NoDelayStream,
    host: &str,
    authorities: RootCertStore,
    certificate: Option<SingleCertAndKey>,
) -> io::Result<TlsStream<NoDelayStream>> {
    let name = ServerName::try_from(host.to_owned())
        .map_err(|_| denied("no certificate can have such a host name"))?;
    let builder = ClientConfig::builder_with_provider(tls_provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(authorities);
    let config = match certificate {
        Some(certificate) => builder.with_client_cert_resolver(Arc::new(certificate)),
        None => builder.with_no_client_auth(),
    };
    TlsConnector::from(Arc::new(config)).connect(name, stream).await
}

fn system_authorities() -> io::Result<RootCertStore> {
    let mut store = RootCertStore::empty();
    match store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs) {
        (0, _) => Err(denied(
            "this system trusts no certificate authority. Set `ca_file`, or install ca-certificates",
        )),
        _ => Ok(store),
    }
}

/// A failure that will last until somebody mends a setting.
pub(super) fn denied(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, cause.to_string())
}

fn cause_of(error: &io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

/// Rewords an error, if it is one of TLS.
pub(super) fn explain(error: io::Error, credentials: &Credentials) -> io::Error {
    use AlertDescription::*;
    let has_certificate = credentials.certificate.is_some();
    denied(match cause_of(&error) {
        None => return error,
        Some(Error::InvalidCertificate(fault)) => explain_certificate(fault, credentials),
        Some(Error::InvalidMessage(_)) => {
            "it does not speak TLS. Check the port, or write mqtt://".to_owned()
        }
        Some(Error::AlertReceived(CertificateRequired | HandshakeFailure | BadCertificate))
            if !has_certificate =>
        {
            "it seems to want a client certificate. Set `cert_file` and `key_file`".to_owned()
        }
        Some(Error::AlertReceived(CertificateExpired)) => {
            "it finds that the client certificate has expired. Renew `cert_file`".to_owned()
        }
        Some(Error::AlertReceived(
            alert @ (UnknownCA
            | DecryptError
            | BadCertificate
            | UnsupportedCertificate
            | CertificateRevoked
            | CertificateUnknown
            | CertificateRequired),
        )) => format!(
            "it refuses the client certificate ({alert:?}). Is `cert_file` from an authority that it trusts, and still good?"
        ),
        Some(other) => format!("TLS failed: {other}"),
    })
}

fn explain_certificate(fault: &CertificateError, credentials: &Credentials) -> String {
    let date = |time: &UnixTime| {
        Timestamp::from_second(time.as_secs().cast_signed()).unwrap_or(Timestamp::MAX)
    };
    match (fault, &credentials.authorities) {
        (CertificateError::ExpiredContext { time, not_after }, _) => format!(
            "its certificate expired at {}, and this machine's clock says {}. Renew the certificate, or set the clock if that is wrong",
            date(not_after),
            date(time)
        ),
        (CertificateError::NotValidYetContext { time, not_before }, _) => format!(
            "its certificate is valid only from {}, and this machine's clock says {}. Set the clock: without a battery, it is behind until NTP has answered",
            date(not_before),
            date(time)
        ),
        (CertificateError::NotValidForNameContext { presented, .. }, _) if presented.is_empty() => {
            "its certificate names no host, since a common name does not count. Issue it with a subjectAltName".to_owned()
        }
        (CertificateError::NotValidForNameContext { expected, presented }, _) => format!(
            "its certificate is for {}, not for {}. Use such a name in the URL, or issue one for this name",
            listed(presented.iter().map(|name| bare(name))),
            expected.to_str()
        ),
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, Some(file)) => format!(
            "its certificate is not signed by the authority in {}. Copy the right `ca_file` to this machine",
            file.path().display()
        ),
        (CertificateError::UnknownIssuer | CertificateError::BadSignature, None) => {
            "its certificate is not signed by an authority that this system trusts. Set `ca_file` to the one that signed it".to_owned()
        }
        // rustls has no variants of its own for these two, which most home-made certificates meet.
        (CertificateError::Other(cause), _) if cause.to_string() == "CaUsedAsEndEntity" => {
            "it shows an authority's certificate as its own. Give it one that the authority has signed".to_owned()
        }
        (CertificateError::Other(cause), _) if cause.to_string() == "UnsupportedCertVersion" => {
            "its certificate is older than X.509 version 3, and so names no host. Issue it with a subjectAltName".to_owned()
        }
        _ => format!("its certificate is not acceptable: {fault}"),
    }
}

/// The name in rustls's `DnsName("pi.local")` or `IpAddress(10.0.0.1)`.
fn bare(name: &str) -> &str {
    name.split_once('(').map_or(name, |(_, rest)| rest.trim_end_matches(')').trim_matches('"'))
}
