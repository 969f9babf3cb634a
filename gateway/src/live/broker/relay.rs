//! Carries an admitted client's packets to the router and back, as far as its rights go.

use std::io;
use std::time::Duration;

use fogline_host::wording::quoted;
use fogline_io::mqtt::{Frame, Frames, MAX_PACKET_BYTES, NoDelayStream, write_packet};
use rumqttc::{Packet, QoS};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::auth::Admitted;
use super::front::{Denied, Handshake};
use super::rules::objection;
use crate::access::Rights;

const CHUNK_BYTES: usize = 4 << 10;
/// How long a connection may stay half closed.
const LINGER: Duration = Duration::from_secs(5);

pub(super) type Reader = Frames<Box<dyn AsyncRead + Send + Unpin>>;
pub(super) type Writer = Box<dyn AsyncWrite + Send + Unpin>;

pub(super) struct Relay<'a> {
    pub visit: &'a Handshake,
    /// `None` where there are no accounts.
    pub pass: Option<Admitted>,
}

pub(super) async fn next_packet(client: &mut Reader, visit: &Handshake) -> io::Result<Packet> {
    match client.next().await {
        Ok(Frame::Packet(packet)) => Ok(packet),
        Err(error) if error.kind() != io::ErrorKind::InvalidData => Err(error),
        _ => {
            let cause = format!("it is unreadable, or over the limit of {MAX_PACKET_BYTES} bytes");
            Err(visit.refuse(Denied::Packet, &cause))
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
            let _ = self.pass_in(reader, &mut to_router).await;
            // Closing outright could make the router lose the client's last packets.
            to_router.shutdown().await?;
            timeout(LINGER, std::future::pending()).await?
        };
        let outward = async {
            match &self.pass {
                Some(pass) => self.sift_out(pass, from_router, writer).await,
                None => pass_out(from_router, writer).await,
            }
        };
        tokio::select! {
            outcome = inward => outcome,
            outcome = outward => outcome,
            Some(error) = self.lapse() => Err(error),
        }
    }

    /// Waits until the account is renewed or revoked. `None` if it cannot be.
    async fn lapse(&self) -> Option<io::Error> {
        let (pass, mut guard) = (self.pass.as_ref()?, self.visit.guard.clone());
        guard.wait_for(|guard| guard.rights(pass).is_none()).await.ok()?;
        let cause = format!("{} has been renewed or revoked", quoted(&pass.username));
        Some(self.visit.refuse(Denied::Login, &cause))
    }

    fn allows(&self, pass: &Admitted, test: impl FnOnce(&Rights) -> bool) -> bool {
        self.visit.guard.borrow().rights(pass).is_some_and(test)
    }

    /// Packets are written anew, so the router's parser sees only well-formed ones.
    async fn pass_in(
        &self,
        mut client: Reader,
        router: &mut WriteHalf<NoDelayStream>,
    ) -> io::Result<()> {
        loop {
            let mut packet = next_packet(&mut client, self.visit).await?;
            match (self.judge(&packet), &mut packet) {
                (Err(_), Packet::Publish(publish)) if publish.qos == QoS::AtMostOnce => continue,
                // It awaits an answer, and MQTT 3.1.1 has none that says no.
                (Err(refusal), _) => return Err(refusal),
                // The router then awaits no acknowledgement of what is sifted out.
                (Ok(()), Packet::Subscribe(subscribe)) if self.pass.is_some() => {
                    subscribe.filters.iter_mut().for_each(|filter| filter.qos = QoS::AtMostOnce);
                }
                (Ok(()), _) => {}
            }
            write_packet(router, &packet).await?;
        }
    }

    fn judge(&self, packet: &Packet) -> io::Result<()> {
        match (objection(packet, false), packet, &self.pass) {
            (Some(cause), ..) => Err(self.visit.refuse(Denied::Packet, cause)),
            (None, Packet::Publish(publish), Some(pass))
                if !self.allows(pass, |rights| rights.may_write(&publish.topic)) =>
            {
                let [name, topic] = [&pass.username, &publish.topic].map(|text| quoted(text));
                Err(self
                    .visit
                    .refuse(Denied::Publication, &format!("{name} may not publish on {topic}")))
            }
            _ => Ok(()),
        }
    }

    /// As on Mosquitto, any subscription is granted, and brings only what the account may read.
    async fn sift_out(
        &self,
        pass: &Admitted,
        router: ReadHalf<NoDelayStream>,
        mut client: Writer,
    ) -> io::Result<()> {
        let mut frames = Frames::new(router);
        loop {
            match frames.next().await? {
                Frame::Packet(Packet::Publish(publish))
                    if !self.allows(pass, |rights| rights.may_read(&publish.topic)) => {}
                Frame::Packet(packet) => write_packet(&mut client, &packet).await?,
                Frame::Refused { .. } => {}
            }
        }
    }
}

async fn pass_out(mut router: ReadHalf<NoDelayStream>, mut client: Writer) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK_BYTES];
    while let bytes @ 1.. = router.read(&mut chunk).await? {
        client.write_all(&chunk[..bytes]).await?;
    }
    Ok(())
}
