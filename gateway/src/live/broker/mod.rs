//! The embedded broker: a front of our own on the public address, and rumqttd behind it.
//!
//! One wrong packet can stop rumqttd for everybody. So the front passes on only what it is known to
//! take, and a router that stops all the same is replaced. It lives as long as the process.
//! TLS, passwords and rights are the front's work too.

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
    guard: watch::Sender<BrokerAuth>,
}

impl EmbeddedBroker {
    /// Port 0 asks for a free one.
    pub async fn start(listen: SocketAddr, guard: BrokerAuth) -> io::Result<Self> {
        let (guard, watched) = watch::channel(guard);
        Ok(Self { address: start(listen, watched).await?.0, guard })
    }

    /// It holds for clients that are connected too.
    pub fn change_guard(&self, guard: BrokerAuth) {
        self.guard.send_replace(guard);
    }
}

/// Returns the front's address, and the router as it changes.
async fn start(
    listen: SocketAddr,
    guard: watch::Receiver<BrokerAuth>,
) -> io::Result<(SocketAddr, watch::Receiver<Router>)> {
    let (started, outcome) = oneshot::channel();
    let serve = async move {
        let opened = async {
            let listener = TcpListener::bind(listen).await?;
            Ok((listener.local_addr()?, listener, router::start().await?))
        };
        match opened.await {
            Ok((address, listener, first)) => {
                let (announcer, router) = watch::channel(first);
                let _ = started.send(Ok((address, router.clone())));
                tokio::join!(front::serve(listener, router, guard), router::supervise(announcer));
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
