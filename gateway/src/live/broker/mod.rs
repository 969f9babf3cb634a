//! The embedded broker: a front of our own on the public address, and rumqttd behind it.
//!
//! One wrong packet can stop rumqttd for everybody. So the front passes on only what it is known to
//! take, and a router that stops all the same is replaced. It lives as long as the process.

mod front;
mod router;
mod rules;
#[cfg(test)]
mod tests;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};

/// Starts the broker, and returns the address to reach it at. Port 0 asks for a free one.
pub(crate) async fn start_broker(listen: SocketAddr) -> io::Result<SocketAddr> {
    let (mut address, _) = start(listen).await?;
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    Ok(address)
}

/// Returns the front's address, and the router's as it changes.
async fn start(listen: SocketAddr) -> io::Result<(SocketAddr, watch::Receiver<SocketAddr>)> {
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
                tokio::join!(front::serve(listener, router), router::supervise(announcer));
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
