//! Work on a thread and runtime of its own, so that it delays no decision and none delays it.

use fogline_host::failure::Failure;
use tokio::sync::oneshot;
use tracing::error;

/// Resolves when the work should end.
pub(super) type StopSignal = oneshot::Receiver<()>;

/// Dropping it tells the work to end.
pub(super) struct OwnThread {
    stop: oneshot::Sender<()>,
    ended: oneshot::Receiver<()>,
}

impl OwnThread {
    /// A failure of the work is logged.
    pub fn spawn(
        name: &'static str,
        work: impl AsyncFnOnce(StopSignal) -> Result<(), Failure> + Send + 'static,
    ) -> Self {
        let ((stop, signal), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let run = move || {
            if let Err(failure) = fogline_io::process::block_on(work(signal)) {
                error!("{name} has stopped: {failure}");
            }
            let _ = end.send(());
        };
        if let Err(error) = std::thread::Builder::new().name(name.to_owned()).spawn(run) {
            error!("{name} cannot start: {error}");
        }
        Self { stop, ended }
    }

    /// Tells the work to end, and waits until it has.
    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.ended.await;
    }
}
