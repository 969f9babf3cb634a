//! Accepts connections, and bounds how many there are and how long each lasts.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use fogline_host::failure::Failure;
use fogline_host::logging::Throttle;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::auth::Token;
use super::requests::{PATIENCE, Request, RequestQueue};
use super::router;
use crate::deployment_file::HttpSettings;

/// Past this many the oldest is closed, so that stalled clients cannot lock the others out.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 16 << 10;
/// A connection serves one request, and has this long for all of it.
const LIFETIME: Duration = PATIENCE.saturating_mul(2);
const QUEUED_REQUESTS: usize = 16;

/// Listens at the address that it returns, until the receiver is dropped.
pub(crate) fn serve(
    settings: &HttpSettings,
) -> Result<(SocketAddr, mpsc::Receiver<Request>), Failure> {
    let (address, token) = (settings.listen, settings.token()?.map(Arc::new));
    let socket = std::net::TcpListener::bind(address).or_else(|error| match settings.is_movable {
        true => std::net::TcpListener::bind((address.ip(), 0)),
        false => Err(error),
    });
    socket.and_then(|socket| start(socket, token)).map_err(|error| {
        Failure::Other(format!(
            "cannot serve HTTP on {address}: {error}. Give a free port as `listen` under [http], or as a demo's --listen"
        ))
    })
}

fn start(
    socket: std::net::TcpListener,
    token: Token,
) -> io::Result<(SocketAddr, mpsc::Receiver<Request>)> {
    socket.set_nonblocking(true)?;
    let address = socket.local_addr()?;
    info!("serving HTTP on http://{address}");
    let (sender, requests) = mpsc::channel(QUEUED_REQUESTS);
    let run = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            tokio::select! {
                () = accept(TcpListener::from_std(socket)?, router(RequestQueue::new(sender.clone()), token)) => {}
                () = sender.closed() => {}
            }
            Ok(())
        })
    };
    let report = |error: io::Error| tracing::error!("HTTP is not being served: {error}");
    std::thread::Builder::new()
        .name("http".to_owned())
        .spawn(move || run().unwrap_or_else(report))?;
    Ok((address, requests))
}

async fn accept(listener: TcpListener, router: Router) {
    let service = TowerToHyperService::new(router);
    let (mut open, mut throttle) = (VecDeque::<JoinHandle<()>>::new(), Throttle::default());
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                if let Some(so_far) = throttle.admit() {
                    warn!(so_far, "cannot accept an HTTP connection: {error}");
                }
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() >= MAX_CONNECTIONS {
            open.pop_front().inspect(|oldest| oldest.abort());
        }
        let connection = http1::Builder::new()
            .keep_alive(false)
            .half_close(true)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service.clone());
        open.push_back(tokio::spawn(async { _ = timeout(LIFETIME, connection).await }));
    }
}
