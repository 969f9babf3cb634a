//! Forwards a logged-in client's packets to the router and back, and enforces its rights.

use std::io;
use std::time::Duration;

use fogline_host::wording::quoted;
use fogline_io::mqtt::{Frame, Frames, MAX_PACKET_BYTES, NoDelayStream, write_packet};
use rumqttc::{Packet, QoS};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::auth::Credential;
use super::front::{ClientContext, Denied};
use super::rules::violation;
use crate::access::Rights;

const CHUNK_BYTES: usize = 4 << 10;
/// How long a connection may stay half closed.
const LINGER: Duration = Duration::from_secs(5);

pub(super) type Reader = Frames<Box<dyn AsyncRead + Send + Unpin>>;
pub(super) type Writer = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) struct Relay<'a> {
    pub context: &'a ClientContext,
    /// `None` where there are no accounts.
    pub credential: Option<Credential>,
}

pub(super) async fn next_packet(
    client: &mut Reader,
    context: &ClientContext,
) -> io::Result<Packet> {
    match client.next().await {
        Ok(Frame::Packet(packet)) => Ok(packet),
        Err(error) if error.kind() != io::ErrorKind::InvalidData => Err(error),
        _ => {
            let cause = format!("it is unreadable, or over the limit of {MAX_PACKET_BYTES} bytes");
            Err(context.refuse(Denied::Packet, &cause))
        }
    }
}

impl Relay<'_> {
    pub async fn run(
        &self,
        reader: Reader,
        writer: Writer,
        router: NoDelayStream,
    ) -> io::Result<()> {
        let (from_router, mut to_router) = tokio::io::split(router);
        let inward = async {
            let _ = self.forward_incoming(reader, &mut to_router).await;
            // Closing outright could make the router lose the client's last packets.
            to_router.shutdown().await?;
            timeout(LINGER, std::future::pending()).await?
        };
        let outward = async {
            match &self.credential {
                Some(credential) => self.filter_outgoing(credential, from_router, writer).await,
                None => forward_outgoing(from_router, writer).await,
            }
        };
        tokio::select! {
            outcome = inward => outcome,
            outcome = outward => outcome,
            Some(error) = self.wait_for_revocation() => Err(error),
        }
    }

    /// Waits until the account is renewed or revoked. `None` if there are no accounts.
    async fn wait_for_revocation(&self) -> Option<io::Error> {
        let (credential, mut auth) = (self.credential.as_ref()?, self.context.auth.clone());
        auth.wait_for(|auth| auth.rights(credential).is_none()).await.ok()?;
        let cause = format!("{} has been renewed or revoked", quoted(&credential.username));
        Some(self.context.refuse(Denied::Login, &cause))
    }

    fn allows(&self, credential: &Credential, test: impl FnOnce(&Rights) -> bool) -> bool {
        self.context.auth.borrow().rights(credential).is_some_and(test)
    }

    /// Packets are re-encoded, so the router's parser sees only well-formed ones.
    async fn forward_incoming(
        &self,
        mut client: Reader,
        router: &mut WriteHalf<NoDelayStream>,
    ) -> io::Result<()> {
        loop {
            let mut packet = next_packet(&mut client, self.context).await?;
            match (self.check_packet(&packet), &mut packet) {
                (Err(_), Packet::Publish(publish)) if publish.qos == QoS::AtMostOnce => continue,
                // Disconnect, since MQTT 3.1.1 has no negative acknowledgement.
                (Err(refusal), _) => return Err(refusal),
                // At QoS 0, the router expects no acknowledgement of the messages that are filtered out.
                (Ok(()), Packet::Subscribe(subscribe)) if self.credential.is_some() => {
                    subscribe.filters.iter_mut().for_each(|filter| filter.qos = QoS::AtMostOnce);
                }
                (Ok(()), _) => {}
            }
            write_packet(router, &packet).await?;
        }
    }

    fn check_packet(&self, packet: &Packet) -> io::Result<()> {
        match (violation(packet, false), packet, &self.credential) {
            (Some(cause), ..) => Err(self.context.refuse(Denied::Packet, cause)),
            (None, Packet::Publish(publish), Some(credential))
                if !self.allows(credential, |rights| rights.may_write(&publish.topic)) =>
            {
                let [name, topic] = [&credential.username, &publish.topic].map(|text| quoted(text));
                Err(self
                    .context
                    .refuse(Denied::Publication, &format!("{name} may not publish on {topic}")))
            }
            _ => Ok(()),
        }
    }

    /// As on Mosquitto, any subscription is granted, and brings only what the account may read.
    async fn filter_outgoing(
        &self,
        credential: &Credential,
        router: ReadHalf<NoDelayStream>,
        mut client: Writer,
    ) -> io::Result<()> {
        let mut frames = Frames::new(router);
        loop {
            match frames.next().await? {
                Frame::Packet(Packet::Publish(publish))
                    if !self.allows(credential, |rights| rights.may_read(&publish.topic)) => {}
                Frame::Packet(packet) => write_packet(&mut client, &packet).await?,
                Frame::Refused { .. } => {}
            }
        }
    }
}

async fn forward_outgoing(
    mut router: ReadHalf<NoDelayStream>,
    mut client: Writer,
) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK_BYTES];
    while let bytes @ 1.. = router.read(&mut chunk).await? {
        client.write_all(&chunk[..bytes]).await?;
    }
    Ok(())
}
