//! The event loop, and the signals that steer it.

use fogline_host::failure::Failure;
use rustix::process::Signal as Number;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Runs a command on one thread, which is all that the machines need.
pub fn block_on(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::Other(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(async {
        // Caught, so that a limit on the size of files is an error in writing and not sudden death.
        let _file_too_large = listen(SignalKind::from_raw(Number::XFSZ.as_raw()))?;
        command.await
    });
    // A name look-up that hangs must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

/// Catches a signal from now on.
pub fn listen(kind: SignalKind) -> Result<Signal, Failure> {
    signal(kind).map_err(|error| Failure::Other(format!("cannot catch signals: {error}")))
}

/// Listens for SIGINT and SIGTERM from now on, and returns a future that waits for either.
pub fn stop_requested() -> Result<impl Future<Output = ()>, Failure> {
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
