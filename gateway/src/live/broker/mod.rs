//! The embedded broker: a proxy on the public address, with rumqttd behind it.
//!
//! One bad packet can stop rumqttd for every client, so the proxy forwards only what `rules` allows,
//! and `router` replaces a rumqttd that stops anyway. The `front` accepts connections and logs
//! clients in against `auth`. The `relay` then forwards their packets and enforces their rights.
//! The broker lives as long as the process.

mod auth;
mod front;
mod relay;
mod router;
mod rules;
#[cfg(test)]
mod tests;

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};

pub(crate) use self::auth::BrokerAuth;
use self::router::Router;

/// A broker that is running.
pub(crate) struct EmbeddedBroker {
    /// Where it listens.
    pub address: SocketAddr,
    auth: watch::Sender<BrokerAuth>,
}

impl EmbeddedBroker {
    /// Port 0 asks for a free one.
    pub async fn start(
        listen: SocketAddr,
        auth: BrokerAuth,
        _: Option<&std::path::Path>,
    ) -> io::Result<Self> {
        let (auth, watched) = watch::channel(auth);
        Ok(Self { address: start(listen, watched).await?.0, auth })
    }

    pub async fn stop(self) {}

    /// Also applies to clients that are already connected.
    pub fn set_auth(&self, auth: BrokerAuth) {
        self.auth.send_replace(auth);
    }
}

/// Returns the listening address, and a channel with the current router.
async fn start(
    listen: SocketAddr,
    auth: watch::Receiver<BrokerAuth>,
) -> io::Result<(SocketAddr, watch::Receiver<Router>)> {
    let (started, outcome) = oneshot::channel();
    let serve = async move {
        let opened = async {
            let listener = TcpListener::bind(listen).await?;
            Ok((listener.local_addr()?, listener, router::start().await?))
        };
        match opened.await {
            Ok((address, listener, first)) => {
                let (router_sender, router) = watch::channel(first);
                let _ = started.send(Ok((address, router.clone())));
                tokio::join!(
                    front::serve(listener, router, auth),
                    router::supervise(router_sender)
                );
            }
            Err(error) => _ = started.send(Err(error)),
        }
    };
    // On a thread of its own, so that other people's traffic delays no decision.
    std::thread::Builder::new().name("front".to_owned()).spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map(|runtime| runtime.block_on(serve))
    })?;
    outcome.await.map_err(|_| io::Error::other("it stopped as it started"))?
}
